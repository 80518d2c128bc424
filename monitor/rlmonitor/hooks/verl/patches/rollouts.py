"""Captures the rollouts of training and validation."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

from rlmonitor.client import guard
from rlmonitor.client.rollouts import capture_batch, log_batch
from rlmonitor.hooks.verl.patches import LEGACY_TRAINER, V1_TRAINER
from rlmonitor.hooks.verl.patching import Patch
from rlmonitor.hooks.wrapping import on_result

_WAIT_SECONDS = 5  # for a capture that has outlasted the update beside it


@dataclass
class _State:
    trainer: Any = None  # the last that was seen: the functions that are given a batch are not given its trainer
    validating: Any = None
    validation_batch: Any = None
    step: int | None = None  # of the captures
    captures: list[tuple[threading.Thread, list[Callable[[], None]]]] = field(default_factory=list)


_state = _State()


@contextmanager
def _advantages_known(trainer: Any, meta: Any, *_: object, **__: object) -> Iterator[None]:
    """Fetching from TransferQueue is slow, so it is done while the trainer waits for its update."""
    yield
    step, sends = trainer.global_steps, list[Callable[[], None]]()
    if step != _state.step:
        _send_captured()  # for a subclass that has a `_compute_metrics` of its own
    _state.step = step
    listed = SimpleNamespace(keys=list(meta.keys), tags=list(meta.tags), partition_id=meta.partition_id)

    def capture() -> None:
        try:
            from rlmonitor.hooks.verl.capture.queued import read_batch

            sends.append(capture_batch(read_batch(trainer, listed, step)))
        except Exception as error:
            guard.contain_in_background(error, "reading verl's rollouts", len(listed.keys))

    thread = threading.Thread(target=capture, name="rlmonitor-capture", daemon=True)
    thread.start()
    _state.captures.append((thread, sends))


@contextmanager
def _step_ends(*_: object, **__: object) -> Iterator[None]:
    """verl clears the batch next."""
    yield
    _send_captured()


def _send_captured() -> None:
    captures, _state.captures = _state.captures, []
    for thread, sends in captures:
        thread.join(_WAIT_SECONDS / len(captures))
        if thread.is_alive():
            guard.drop("capture_too_slow", "a step ended before its rollouts could be read from TransferQueue")
        for send in sends:
            send()


@contextmanager
def _queued_validation(trainer: Any, *_: object, **__: object) -> Iterator[None]:
    def note(sampled: tuple[Any, object]) -> None:
        _state.validation_batch = sampled[0]

    buffer, _state.validating = trainer.replay_buffer, trainer
    buffer.sample = on_result(note, buffer.sample)
    try:
        yield
    finally:
        del buffer.sample
        _state.validating = _state.validation_batch = None


def _clearing(keys: object = None, *_: object, **__: object) -> None:
    """Only by now has a validation batch surely got its rewards."""
    if (meta := _state.validation_batch) is not None and keys == meta.keys:
        from rlmonitor.hooks.verl.capture.queued import read_batch

        _state.validation_batch = None
        log_batch(read_batch(_state.validating, meta, _state.validating.global_steps))


def _updating(trainer: Any, *_: object, **__: object) -> None:
    _state.trainer = trainer


def _measuring(batch: Any, *_: object, **__: object) -> None:
    trainer, _state.trainer = _state.trainer, None
    _log_padded(trainer, batch, validation=False)


@contextmanager
def _padded_validation(trainer: Any, *_: object, **__: object) -> Iterator[None]:
    _state.validating = trainer
    try:
        yield
    finally:
        _state.validating = None


def _scoring(batch: Any, *_: object, **__: object) -> None:
    _log_padded(_state.validating, batch, validation=True)


def _log_padded(trainer: Any, batch: Any, *, validation: bool) -> None:
    if trainer is not None:
        from rlmonitor.hooks.verl.capture.padded import read_batch

        log_batch(read_batch(trainer, batch, validation=validation))


_legacy = partial(Patch, until="0.10")
PATCHES = (
    Patch("rollouts of the v1 trainers", (f"{V1_TRAINER}._compute_advantage",), _advantages_known, since="0.9"),
    Patch("the sending of v1's rollouts", (f"{V1_TRAINER}._compute_metrics",), _step_ends, since="0.9"),
    Patch("validation rollouts of the v1 trainers", (f"{V1_TRAINER}._validate",), _queued_validation, since="0.9"),
    Patch("the reading of v1's validation rollouts", ("transfer_queue:kv_clear",), _clearing, since="0.9"),
    _legacy("the step of rollouts", (f"{LEGACY_TRAINER}._update_actor", f"{LEGACY_TRAINER}._update_critic"), _updating),
    _legacy("rollouts", ("verl.trainer.ppo.metric_utils:compute_data_metrics",), _measuring),
    _legacy("the step of validation rollouts", (f"{LEGACY_TRAINER}._validate",), _padded_validation),
    _legacy("validation rollouts", ("verl.trainer.ppo.reward:extract_reward",), _scoring),
)
