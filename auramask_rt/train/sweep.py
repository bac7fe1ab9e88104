"""One defense for each look and each set of targets, as the paper's 80 were made."""

import os
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from auramask_rt.runtime.batch.cluster import RETRIES, connected
from auramask_rt.runtime.errors import AurartError
from auramask_rt.train.recipe import AnyRecipe, load_defense_recipe

Runs = dict[Path, AnyRecipe]


def plan_sweep(
    path: Path | None,
    looks: Sequence[str],
    target_sets: Sequence[Sequence[str]],
    folder: Path,
    overrides: dict[str, object],
) -> Runs:
    """Make each output's recipe. Where `looks` or `target_sets` is empty, the recipe's own are used."""
    runs: Runs = {}
    for look, targets in product(dict.fromkeys(looks or [""]), target_sets or [[]]):
        swept = {"looks": look and [look], "targets": targets}
        recipe = load_defense_recipe(path, **overrides | {key: value for key, value in swept.items() if value})
        output = folder / f"{recipe.looks[0]}-{'+'.join(each.stem for each in recipe.targets)}.keras"
        if runs.setdefault(output, recipe) != recipe:
            raise AurartError(f"{output}: two sets of targets have the same names")
    return runs


def run_sweep(runs: Runs, ray: str | None = None) -> Iterator[tuple[Path, str | None]]:
    """Train each run, and yield its output with any error. A run whose Ray worker dies resumes from its checkpoint."""
    if not ray:
        yield from ((output, _train(recipe, output)) for output, recipe in runs.items())
        return
    with connected(ray) as cluster:
        gpus = min(cluster.cluster_resources().get("GPU", 0), 1)
        # A fresh process for each, since Keras's backends give no memory back.
        task = cluster.remote(max_retries=RETRIES, max_calls=1, num_gpus=gpus)(_train_in)
        started = {
            output: task.remote(Path.cwd(), _keras_settings(), recipe, output) for output, recipe in runs.items()
        }
        for output, work in started.items():
            try:
                yield output, cluster.get(work)
            except cluster.exceptions.RayError as error:
                yield output, str(error).strip().splitlines()[-1]


def _keras_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("KERAS_BACKEND", "TF_"))}


def _train_in(folder: Path, environment: dict[str, str], recipe: AnyRecipe, output: Path) -> str | None:
    os.chdir(folder)
    os.environ.update(environment)
    return _train(recipe, output)


def _train(recipe: AnyRecipe, output: Path) -> str | None:
    from auramask_rt.train.defense import train_defense

    try:
        train_defense(recipe, output)
    except AurartError as error:
        return str(error)
    return None
