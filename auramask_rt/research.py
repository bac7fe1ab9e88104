"""Training, export and measuring from Python. Each name is imported when it is first used, since most need an extra."""

from importlib import import_module
from typing import Any

HOMES = {
    "Auditor": "evaluate.audit.auditor",
    "evaluate": "evaluate.verification.trials",
    "export_defense": "export.defense",
    "load_defense_recipe": "train.recipe",
    "open_judge_detector": "evaluate.judges.loading",
    "open_recogniser": "evaluate.judges.loading",
    "pgd_method": "train.targets.pgd",
    "read_pairs": "evaluate.verification.pairs",
    "stored": "evaluate.verification.methods",
    "train_defense": "train.defense",
    "write_evaluation": "evaluate.reports.pages",
}
__all__ = list(HOMES)


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"auramask_rt.{HOMES[name]}"), name)
