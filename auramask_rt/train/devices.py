"""The precision and the devices that a run's layers are made for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import keras

from auramask_rt.runtime.errors import AurartError
from auramask_rt.train.recipe import Schedule


@contextmanager
def placed(schedule: Schedule, sizes: Sequence[int] = ()) -> Iterator[None]:
    """Set the schedule's precision and devices for the block. `sizes` are those of a batch's parts."""
    if schedule.data_parallel:
        if keras.backend.backend() != "jax":
            raise AurartError("data_parallel needs KERAS_BACKEND=jax, the backend that keras.distribution works on")
        devices = keras.distribution.list_devices()
        if any(size % len(devices) for size in (schedule.batch_size, *sizes)):
            raise AurartError(f"batch_size, and each target's share of it, must divide among {len(devices)} devices")
        keras.distribution.set_distribution(keras.distribution.DataParallel(devices=devices))
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(schedule.precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
        keras.distribution.set_distribution(None)
