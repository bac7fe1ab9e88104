"""The training loop of both the defense and the detector."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Any

import keras
import numpy as np
from keras import ops
from tqdm import tqdm

from auramask_rt.runtime.errors import AurartError
from auramask_rt.train.checkpoint import Progress, RunFolder
from auramask_rt.train.onnx_import import Tensor
from auramask_rt.train.optimizer import OPTIMIZERS
from auramask_rt.train.recipe import Schedule

Batch = dict[str, np.ndarray]
Objective = Callable[[Any, dict[str, Tensor]], tuple[Tensor, dict[str, Tensor]]]
"""From the network's output and the batch to the loss, and the figures to show."""

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100


class _Trainer(keras.Model):
    """Gives an objective to Keras's own training step, which every backend has."""

    def __init__(self, network: keras.Model, objective: Objective, figures: tuple[str, ...]) -> None:
        super().__init__(name="trainer")
        self.network = network
        self.objective = objective
        self.trackers = [keras.metrics.Mean(name=name) for name in figures]
        self.built = True

    def call(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        return self.network(batch["images"], training=training)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, training: bool = True
    ) -> Tensor:
        loss, figures = self.objective(y_pred, x)
        for tracker in self.trackers:
            tracker.update_state(ops.stop_gradient(figures[tracker.name]))
        return loss


def share_done(schedule: Schedule, progress: Progress) -> float:
    """How far along a run is, by its steps or its time budget, whichever will end first."""
    return max(progress.step / schedule.steps, progress.seconds / 60 / (schedule.minutes or math.inf))


def learning_rate(schedule: Schedule, progress: Progress) -> float:
    """Up over the first steps, then straight down to zero, so that a run cut by its budget still settles."""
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
) -> None:
    """Train `network` from where `run` stopped to the end of `schedule`."""
    trainer = _Trainer(network, objective, figures)
    optimizer = OPTIMIZERS[schedule.optimizer](schedule.learning_rate, weight_decay=schedule.weight_decay)
    # XLA makes TensorFlow's depthwise convolutions ten times slower on a CPU.
    trainer.compile(optimizer, jit_compile=keras.backend.backend() == "jax")
    optimizer.build(trainer.trainable_variables)
    variables = network.variables + optimizer.variables
    run.restore(variables)
    progress = run.progress

    def batch_for(step: int) -> Batch:
        # Seeded by the step, so that a resumed run sees what an unbroken one would.
        return draw_batch(np.random.default_rng([schedule.seed, step]))

    started = time.monotonic() - progress.seconds
    saved_at = progress.seconds
    recent: deque[dict[str, float]] = deque(maxlen=100)
    with ThreadPoolExecutor(1) as loader, tqdm(total=schedule.steps, initial=progress.step, mininterval=1) as bar:
        upcoming = loader.submit(batch_for, progress.step)
        while share_done(schedule, progress) < 1:
            batch, upcoming = upcoming.result(), loader.submit(batch_for, progress.step + 1)
            optimizer.learning_rate = learning_rate(schedule, progress)
            latest = trainer.train_on_batch(batch, return_dict=True)
            if not math.isfinite(latest["loss"]):
                raise AurartError(f"the loss is {latest['loss']} at step {progress.step}. Lower learning_rate.")
            progress.step += 1
            progress.seconds = time.monotonic() - started
            recent.append(latest)
            bar.set_postfix({name: f"{fmean(each[name] for each in recent):.3f}" for name in latest}, refresh=False)
            bar.update()
            if progress.seconds - saved_at >= CHECKPOINT_SECONDS:
                run.save(variables)
                on_checkpoint()
                saved_at = progress.seconds
    run.save(variables)
    on_checkpoint()
