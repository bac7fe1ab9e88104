"""Who may use a server, and how much it takes on."""

import re
import secrets
from dataclasses import dataclass, field
from ipaddress import ip_address

from auramask_rt.runtime.errors import AurartError

MEGABYTE = 10**6
MIN_TOKEN_LENGTH = 16


def is_loopback(host: str) -> bool:
    """Tell whether a host's name or address can only mean this machine. No name is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def new_token() -> str:
    """Draw a token that can't be guessed."""
    return secrets.token_urlsafe(24)


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """Holds a server's address and limits. Any `host` but loopback must have a `token`."""

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    max_upload_mb: int = 200
    """The largest request, with all its files."""
    max_queue: int = 32
    """How many requests may be arriving, waiting or in work at once. Each holds its upload in memory."""
    idle_seconds: float = 30
    """How long an upload may stall before it loses its place."""

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise AurartError(f"other machines can reach {self.host}, so a server there needs a token")
        if self.token is not None and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},}}", self.token):
            raise AurartError(f"a token is at least {MIN_TOKEN_LENGTH} ASCII characters, with no spaces")
