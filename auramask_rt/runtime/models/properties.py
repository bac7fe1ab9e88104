"""Reads how a model wants to be run from its file's metadata properties, whatever kind of model it is."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import METADATA_KEY, PRECISIONS, EngineSettings, Precision


@dataclass(frozen=True)
class RunSettings:
    """The part of a model's metadata that backends read. By default a graph runs in its own types."""

    precision: Precision = "fp32"
    """The precision in which the stored graph computes."""
    engine: EngineSettings = field(default=EngineSettings("fp32"))

    @classmethod
    def from_properties(cls, properties: Mapping[str, str], source: Path) -> "RunSettings":
        """Read `precision` and `engine` from the JSON under the `aurart` property. All of them may be absent."""
        try:
            stored = json.loads(properties.get(METADATA_KEY, "{}"))
            precision, engine = stored.get("precision", "fp32"), stored.get("engine", {})
            known = {each.name: engine[each.name] for each in fields(EngineSettings) if each.name in engine}
            settings = cls(precision, EngineSettings(**{"precision": precision, **known}))
            settings._check()
        except (ValueError, TypeError, AttributeError) as error:
            raise AurartError(f"{source}: its metadata is damaged ({error})") from error
        return settings

    def _check(self) -> None:
        engine = self.engine
        if self.precision not in PRECISIONS or engine.precision not in PRECISIONS:
            raise ValueError(f"a precision is not one of {', '.join(PRECISIONS)}")
        sizes = (engine.best_batch, engine.max_batch, engine.workspace_mb or 1)
        if not all(isinstance(size, int) and size > 0 for size in sizes) or engine.best_batch > engine.max_batch:
            raise ValueError("the engine's batch sizes or workspace are impossible")
