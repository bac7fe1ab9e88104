"""What a defense is exported for."""

from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt, model_validator

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import EngineSettings, Precision
from auramask_rt.train.settings import Section, load_settings

PROFILES = {path.stem: path for path in sorted((Path(__file__).parent / "profiles").glob("*.json"))}


class Profile(Section):
    """The precision of an export, and the settings of its TensorRT engine."""

    format_version: Literal[1] = 1
    precision: Precision | None = None
    """Of the graph and its engine. With none, the graph stays as it is, and an FP32 graph gets an FP16 engine."""
    compact: bool = False
    """Whether an FP32 graph stores its weights as FP16, which halves the file."""
    engine: bool = True
    best_batch: PositiveInt = EngineSettings.best_batch
    max_batch: PositiveInt = EngineSettings.max_batch
    workspace_mb: PositiveInt | None = None

    @model_validator(mode="after")
    def _possible(self) -> "Profile":
        if self.best_batch > self.max_batch:
            raise ValueError("best_batch must not be above max_batch")
        return self


def load_profile(name: str | Path | None = None, **overrides: Any) -> Profile:
    """A profile by its name or from a JSON file, with the `overrides` that are set laid over it."""
    path = PROFILES.get(str(name), Path(name)) if name else None
    if path and not path.is_file():
        raise AurartError(f"{name}: no such file, and no bundled profile ({', '.join(PROFILES)})")
    return load_settings(Profile, path, **overrides)
