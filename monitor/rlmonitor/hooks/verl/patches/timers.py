"""A phase for each of verl's timers: the stages of a step, and the turns of a rollout."""

from rlmonitor.client.phases import phase
from rlmonitor.hooks.verl import run
from rlmonitor.hooks.verl.lanes import TRAJECTORY, own_lane
from rlmonitor.hooks.verl.patching import Patch

# The fully async trainer, and a data loader of the user's own, end a run by raising these through the timers.
_HEALTHY_ENDS = ("TrainingStopException", "DataLoaderExhausted")


class _Stage(phase):
    __slots__ = ()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        stopped = kind is not None and kind.__name__ in _HEALTHY_ENDS
        super().__exit__(kind, None if stopped else error, traceback)


def _timer(name: str, *_: object, **__: object) -> phase:
    trajectory = TRAJECTORY.get()
    if trajectory is not None:
        trajectory.turns += name == "generate_sequences"
        return phase(name, None, **trajectory.identity, turn=trajectory.turns)
    if name == "step":
        run.end_startup()
    return _Stage(name.removeprefix("timing_s/"), own_lane())


PATCHES = (Patch("the phases of a step", ("verl.utils.profiler.performance:_timer",), _timer),)
