"""The training loop as a whole, and the long stretches of it that verl does not time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakSet

from rlmonitor.client import session
from rlmonitor.client.phases import phase
from rlmonitor.hooks.verl import run, watching
from rlmonitor.hooks.verl.patches import LEGACY_TRAINER, V1_TRAINER
from rlmonitor.hooks.verl.patching import Patch, warn_of_missing
from rlmonitor.hooks.wrapping import around
from rlmonitor.schema.records import DRIVER

_FULLY_ASYNC_TRAINER = "verl.experimental.fully_async_policy.fully_async_trainer:FullyAsyncTrainer"
_LAST_FLUSH_SECONDS = 1.5  # Ray kills the workers as soon as their trainer is gone
_fitting: WeakSet[object] = WeakSet()


@contextmanager
def _fit(trainer: Any, *_: object, **__: object) -> Iterator[None]:
    with run.spanning(getattr(trainer, "config", None)):
        if not watching.is_on() or trainer in _fitting:
            yield
            return
        warn_of_missing()
        run.end_startup()
        if total := getattr(trainer, "total_train_steps", None) or getattr(trainer, "total_training_steps", None):
            session.expect_steps(total)
        _fitting.add(trainer)
        try:
            yield
        finally:
            _fitting.discard(trainer)
            if run.flush_worker():
                time.sleep(_LAST_FLUSH_SECONDS)


def _init_workers(trainer: Any, *_: object, **__: object) -> phase:
    """A recipe's subclass brings its own `fit`, which is first within reach here."""
    if hasattr(trainer, "fit"):
        type(trainer).fit = around(_fit, type(trainer).fit)
    return phase("init_workers", DRIVER)


def _phase(name: str, /, *_: object, **__: object) -> phase:
    return phase(name, DRIVER)


PATCHES = (
    Patch(
        "the planned steps and the last flush",
        (f"{V1_TRAINER}.fit", f"{LEGACY_TRAINER}.fit", f"{_FULLY_ASYNC_TRAINER}.fit"),
        _fit,
        always=True,
    ),
    Patch("the phase init_workers", (f"{V1_TRAINER}.init", f"{LEGACY_TRAINER}.init_workers"), _init_workers),
    *(
        Patch(f"the phase {name}", (f"{V1_TRAINER}.{method}", f"{LEGACY_TRAINER}.{method}"), partial(_phase, name))
        for method, name in (("_load_checkpoint", "load_checkpoint"), ("_validate", "validation"))
    ),
)
