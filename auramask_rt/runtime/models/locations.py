"""Where the models that ship with the package are."""

from pathlib import Path

BUNDLED = Path(__file__).parent / "bundled"
