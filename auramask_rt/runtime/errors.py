"""Errors that users are meant to read."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any


class AurartError(Exception):
    """Bad input or a missing part. The message names the file and the cause."""


class NoFaceError(AurartError):
    """No face was found. One may have been missed, so the picture can't be called protected."""


class StillMatchesError(AurartError):
    """A face still matches its original after more strength was tried, so the picture is withheld."""

    face_results: Sequence[Any] = ()
    """A `FaceResult` for each face, which says which ones match."""


class OutputExistsError(AurartError):
    """Something is at an output's path, and was left alone."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Begin the message of an `AurartError` from inside the block with a file's `name`, unless it does already."""
    try:
        yield
    except AurartError as error:
        error.args = (f"{name}: {str(error).removeprefix(f'{name}: ')}",)
        raise


def is_installed(module: str) -> bool:
    """Tell whether `module` can be imported, without importing it."""
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # the package that would hold it is missing
        return False


def pip_command(arguments: str) -> str:
    """Return the command that runs this environment's pip with `arguments`. A bare `pip` may be another's."""
    return f'"{sys.executable}" -m pip {arguments}' if " " in sys.executable else f"{sys.executable} -m pip {arguments}"


def install_command(extra: str) -> str:
    """Return the end of an error message that tells the user how to install `extra`."""
    return "run: " + pip_command(f'install "auramask-rt[{extra}]"')


def require_extra(extra: str, *modules: str) -> None:
    """Fail with the install command unless all of an extra's `modules` are present."""
    for module in modules:
        if not is_installed(module):
            raise AurartError(f"{module} is not installed; {install_command(extra)}")
