"""Where the models that ship with the package are."""

from pathlib import Path

from auramask_rt.runtime.errors import AurartError

BUNDLED = Path(__file__).parent / "bundled"
DEFAULT_DEFENSE = "face-et"
BUNDLED_DEFENSES = {name: BUNDLED / f"{name}.onnx" for name in (DEFAULT_DEFENSE, "face-base", "face-st")}


def defense_path(defense: str | Path) -> Path:
    """Return the file of a bundled defense's name, or the path that was given, if it exists."""
    path = BUNDLED_DEFENSES.get(str(defense), Path(defense))
    if not path.exists():
        raise AurartError(f"{defense}: no such file, and no bundled defense ({', '.join(BUNDLED_DEFENSES)})")
    return path
