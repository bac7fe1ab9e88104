"""Measures LPIPS and TopIQ through pyiqa, which fetches their weights."""

import sys
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from auramask_rt.runtime.errors import AurartError, require_extra

IQA_METRICS = {"lpips": "lpips", "topiq": "topiq_fr"}


def iqa_metric(name: str, *, as_loss: bool = False) -> Any:
    """Load the pyiqa metric that `IQA_METRICS` calls `name`. With `as_loss` it has gradients."""
    require_extra("iqa", "pyiqa")
    import pyiqa

    try:
        with redirect_stdout(sys.stderr):
            return pyiqa.create_metric(IQA_METRICS[name], as_loss=as_loss)
    except Exception as error:  # downloads and torch's loader fail under many types
        raise AurartError(
            f"pyiqa can't load the weights of {name} ({str(error).partition(chr(10))[0][:200]}). Put the files that it "
            "names in ~/.cache/torch/hub/pyiqa, or its backbone's in ~/.cache/torch/hub/checkpoints."
        ) from error


class IqaMeasure:
    """Compares a picture with a reference, both RGB uint8, by the metric that `IQA_METRICS` calls `name`."""

    def __init__(self, name: str) -> None:
        self._metric = iqa_metric(name)

    def __call__(self, reference: np.ndarray, picture: np.ndarray) -> float:
        import torch

        planes = (torch.tensor(each).permute(2, 0, 1)[None] / 255 for each in (picture, reference))
        return float(self._metric(*planes))
