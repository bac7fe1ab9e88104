"""Settings files: JSON, overridden by flags, and checked before any work."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from auramask_rt.runtime.errors import AurartError


class Section(BaseModel):
    """A JSON object of settings, in which an unknown key or a wrong type is refused."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


Kind = TypeVar("Kind", bound=Section)


def read_settings(path: Path | None, **overrides: Any) -> dict[str, Any]:
    """What the file at `path` holds, if there is one, with the `overrides` that are set laid over it."""
    try:
        settings = json.loads(path.read_bytes()) if path else {}
    except (OSError, ValueError) as error:
        raise AurartError(f"{path}: not a readable JSON file ({error})") from error
    if not isinstance(settings, dict):
        raise AurartError(f"{path}: must hold a JSON object, not a {type(settings).__name__}")
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            settings[key] |= value
        elif value not in (None, ()):
            settings[key] = value
    return settings


def load_settings(kind: type[Kind], path: Path | None = None, /, **overrides: Any) -> Kind:
    """Read the file at `path`, lay `overrides` over it, and check the result as a `kind`."""
    return check_settings(kind, read_settings(path, **overrides), path)


def check_settings(kind: type[Kind], settings: dict[str, Any], path: Path | None = None) -> Kind:
    """Check `settings` as a `kind`. An error names the file at `path` that they came from."""
    try:
        return kind.model_validate_json(json.dumps(settings, default=str))
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc'])) or 'settings'}: {fault['msg']}" for fault in error.errors()
        )
        raise AurartError(f"{path}: {faults}" if path else faults) from error
