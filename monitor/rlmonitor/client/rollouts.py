"""`log_rollouts`. What it needs of numpy and msgspec loads on its first call."""

from __future__ import annotations

from rlmonitor.client import guard
from rlmonitor.client.buffer import BUFFER
from rlmonitor.client.values import to_step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from rlmonitor.rollouts.batch import RolloutBatch
    from rlmonitor.rollouts.convert import RolloutLike


def log_rollouts(rollouts: Iterable[RolloutLike], step: int | None = None, *, validation: bool = False) -> None:
    """Derives scalars from all of the rollouts, and keeps a sample of them. A step may come in several calls.

    `step` defaults to that of the `log` call beside it, and never changes the default of `log`.
    """
    count = 1
    try:
        from rlmonitor.rollouts.batch import RolloutBatch

        count = len(rollouts) if isinstance(rollouts, list | tuple) else 1
        step = _default_step(validation) if step is None else to_step(step)
        batch = RolloutBatch.from_rollouts(rollouts, step=step, validation=bool(validation))
    except Exception as error:
        guard.contain(error, "log_rollouts", count)
    else:
        log_batch(batch)


def log_batch(batch: RolloutBatch) -> None:
    """For a hook. Once it returns, the trainer may change or free what the batch refers to."""
    capture_batch(batch)()


def capture_batch(batch: RolloutBatch) -> Callable[[], None]:
    """For a hook that has a batch before its step ends. What it returns sends the batch on."""
    try:
        from rlmonitor.client.rollout_worker import RolloutWorker

        if not BUFFER.attended:
            BUFFER.attend()
        queue = BUFFER.rollouts
        with queue.starting:
            queue.worker = queue.worker or RolloutWorker(queue)
        if batch.total and (send := queue.worker.capture(batch)):
            return send
    except Exception as error:
        guard.contain(error, "log_rollouts", batch.total)
    return lambda: None


def _default_step(validation: bool) -> int:
    """The first call shows whether rollouts come before their step's scalars. With no scalars, each call is a step."""
    with BUFFER.lock:
        queue = BUFFER.rollouts
        if BUFFER.has_logged or BUFFER.steps:
            return BUFFER.last_step + (queue.default_steps > 0 and not validation)
        queue.default_steps += not validation
        return queue.default_steps
