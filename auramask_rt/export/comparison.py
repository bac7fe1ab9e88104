"""Holds each form of an export to its source, on real faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.faces import Portrait, network_inputs
from auramask_rt.export.protection import Protection, measure_protection
from auramask_rt.export.sources import Source
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.recogniser import Recogniser

LEAST_PSNR = {"fp32": 55.0, "fp16": 40.0, "int8": 30.0}


@dataclass(frozen=True)
class Comparison:
    """How one form of a defense compares with its source."""

    name: str
    psnr: float | None
    """Of the network's 8-bit output against the source's, in dB."""
    protection: list[Protection]


class Comparer:
    """Runs the source on the portraits once, and collects a `Comparison` for each form that it is given."""

    def __init__(self, source: Source, portraits: list[Portrait], judges: Sequence[Recogniser]) -> None:
        self._source = source.name
        self._images = network_inputs(portraits, source.metadata)
        self._expected = source.run(self._images)
        self._protection = partial(measure_protection, judges, portraits, source.metadata)
        baselines = {"look alone": None, source.name: self._expected} if judges else {}
        self.comparisons = [Comparison(name, None, self._protection(each)) for name, each in baselines.items()]

    def compare(self, name: str, run: Callable[[np.ndarray], np.ndarray], precision: str) -> None:
        """Record how `run` agrees with the source, and raise `AurartError` if that is too little for `precision`."""
        outputs = run(self._images)
        if (psnr := output_psnr(outputs, self._expected)) < LEAST_PSNR[precision]:
            raise AurartError(
                f"The {name} agrees with {self._source} to only {psnr:.1f} dB, and needs {LEAST_PSNR[precision]:g}."
                + ("" if precision == "fp32" else " Try a higher --precision.")
            )
        self.comparisons.append(Comparison(name, psnr, self._protection(outputs)))
