"""The training loop of the defenses, the recogniser and the detector."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from itertools import count
from statistics import fmean
from typing import Any

import keras
import numpy as np
from keras import ops
from tensorboardX import SummaryWriter

from auramask_rt.runtime import progress as reports
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.train.optimizer import OPTIMIZERS
from auramask_rt.train.recipe import Schedule
from auramask_rt.train.storage.checkpoint import Progress, RunFolder
from auramask_rt.train.targets.onnx_operators import Tensor

Batch = dict[str, np.ndarray]
Objective = Callable[[Any, dict[str, Tensor]], tuple[Tensor, dict[str, Tensor]]]
"""From the network's output and the batch to the loss, and the figures to show."""
Preparation = Callable[[dict[str, Tensor]], dict[str, Tensor]]
"""Work on a batch that is done on the device, before the network sees its `images`."""

TASK = "Training"
CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
VALIDATION_BATCHES = 4


def unprepared(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return a batch that the host has finished already."""
    return batch


class _Trainer(keras.Model):
    """Gives an objective to Keras's own training step, which every backend has."""

    def __init__(
        self, network: keras.Model, objective: Objective, figures: tuple[str, ...], prepare: Preparation
    ) -> None:
        super().__init__(name="trainer", dtype="float32")
        self.prepare = prepare
        self.network = network
        self.objective = objective
        self.trackers = [keras.metrics.Mean(name=name) for name in figures]
        self.built = True

    def call(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        batch = self.prepare(batch)
        return self.network(batch["images"], training=training), batch

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        loss, figures = self.objective(*y_pred)
        for tracker in self.trackers:
            tracker.update_state(ops.stop_gradient(figures[tracker.name]))
        return loss + sum(self.losses)


def share_done(schedule: Schedule, progress: Progress) -> float:
    """How far along a run is, by its steps or its time budget, whichever will end first."""
    return max(progress.step / schedule.steps, progress.seconds / 60 / (schedule.minutes or math.inf))


def learning_rate(schedule: Schedule, progress: Progress) -> float:
    """Return the rate: up over the first steps, then down to zero, so that a run cut by its budget settles."""
    if schedule.decay == "none":
        return schedule.learning_rate
    warm_up = min(1, (progress.step + 1) / min(WARM_UP_STEPS, schedule.steps / 10))
    return schedule.learning_rate * warm_up * (1 - share_done(schedule, progress))


def fit(
    network: keras.Model,
    objective: Objective,
    figures: tuple[str, ...],
    draw_batch: Callable[[np.random.Generator], Batch],
    schedule: Schedule,
    run: RunFolder,
    on_checkpoint: Callable[[], None],
    draw_held_out: Callable[[np.random.Generator], Batch] | None = None,
    *,
    prepare: Preparation = unprepared,
) -> dict[str, float]:
    """Train `network` from where `run` stopped to the end of `schedule`, and return the held-out figures."""
    trainer = _Trainer(network, objective, figures, prepare)
    optimizer = OPTIMIZERS[schedule.optimizer](schedule.learning_rate, weight_decay=schedule.weight_decay)
    if schedule.precision == "mixed_float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    # XLA makes TensorFlow's depthwise convolutions ten times slower on a CPU.
    trainer.compile(optimizer, jit_compile=keras.backend.backend() == "jax", auto_scale_loss=False)
    optimizer.build(trainer.trainable_variables)
    variables = network.variables + optimizer.variables
    run.restore(variables)
    progress = run.progress

    def batch_for(step: int) -> Batch:
        # Seeded by the step, so that a resumed run sees what an unbroken one would.
        return draw_batch(np.random.default_rng([schedule.seed, step]))

    def checkpoint() -> dict[str, float]:
        run.save(variables)
        on_checkpoint()
        held_out = _validate(trainer, draw_held_out, schedule.seed) if draw_held_out else {}
        for name, value in held_out.items():
            log.add_scalar(f"validation/{name}", value, progress.step)
        log.flush()
        return held_out

    started = time.monotonic() - progress.seconds
    saved_at = progress.seconds
    recent: deque[dict[str, float]] = deque(maxlen=100)
    with (
        closing(parallel_map(batch_for, count(progress.step))) as batches,
        SummaryWriter(str(run.logs.absolute()), purge_step=progress.step + 1) as log,
    ):
        while share_done(schedule, progress) < 1:
            optimizer.learning_rate = rate = learning_rate(schedule, progress)
            latest = trainer.train_on_batch(next(batches), return_dict=True)
            if not math.isfinite(latest["loss"]):
                raise AurartError(f"the loss is {latest['loss']} at step {progress.step}. Lower learning_rate.")
            progress.step += 1
            progress.seconds = time.monotonic() - started
            recent.append(latest)
            for name, value in (latest | {"learning_rate": rate}).items():
                log.add_scalar(f"training/{name}", value, progress.step)
            means = ", ".join(f"{name} {fmean(each[name] for each in recent):.3f}" for name in latest)
            reports.report(reports.Progress(TASK, progress.step, schedule.steps, means))
            if progress.seconds - saved_at >= CHECKPOINT_SECONDS:
                checkpoint()
                saved_at = progress.seconds
        reports.report(reports.Progress(TASK, progress.step, schedule.steps, finished=True))
        return checkpoint()


def _validate(trainer: _Trainer, draw: Callable[[np.random.Generator], Batch], seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)
    results = []
    for _ in range(VALIDATION_BATCHES):
        results.append(trainer.test_on_batch(draw(random), return_dict=True))
    return {name: fmean(each[name] for each in results) for name in results[0]}
