"""Gives a step and a time to records of keys and values."""

import re
from bisect import bisect_left
from collections.abc import Collection

from rlmonitor.importers.logs.model import Row, Values
from rlmonitor.importers.logs.rewards import find_reward_key
from rlmonitor.schema.limits import STEP_MAGNITUDE

# Best first. W&B's own `_step` counts calls to its logger, so it is the last resort.
_STEP_NAMES = ("global_step", "global_steps", "trainer_global_step", "step", "training_global_step")
_CALLS = "_step"
_COUNTER_NAMES = ("train_step", "training_step", "current_steps", "steps", "iteration", "iter", "update")
_TIME_NAMES = ("timestamp", "wall_time", "time")
_EVALUATION = ("eval_", "eval/", "val_", "val/", "val-")


def plain_name(key: str) -> str:
    """`Global Step` and `train/global_step` are both `global_step`."""
    return "_".join(re.findall("[a-z0-9]+", key.lower().removeprefix("train/")))


def step_key(keys: Collection[str], counters: Collection[str] = _COUNTER_NAMES) -> str | None:
    names = {plain_name(key): key for key in keys if key != _CALLS}
    found = (names[name] for name in (*_STEP_NAMES, *counters) if name in names)
    return next(found, _CALLS if _CALLS in keys else None)


class Numbering:
    """Takes the trainer's own step where there is one, and otherwise counts rows from 1."""

    def __init__(self, *, rewind_with_epoch: bool = False) -> None:
        self._rewind_with_epoch = rewind_with_epoch
        self._step_key: str | None = None
        self._time_key: str | None = None
        self._chosen = False
        self._step = 0
        self._calls_are_steps = False
        self._epochs: list[float] = []  # of the rows counted

    def rows(self, records: list[Values]) -> list[Row]:
        if records and not self._chosen:
            self._choose_keys(records)
        rows = []
        for values in records:
            time_ns = _nanoseconds(values.pop(self._time_key, 0)) if self._time_key else 0
            step = self._read(values, self._step_key) if self._step_key else self._count(values)
            if values and step is not None:
                rows.append(Row(step, time_ns, values))
        return rows

    def _choose_keys(self, records: list[Values]) -> None:
        layouts = dict.fromkeys(map(tuple, records[:10_000]))
        rewarded = [layout for layout in layouts if find_reward_key(layout)]
        keys = list(dict.fromkeys(key for layout in rewarded or layouts for key in layout))
        self._step_key = step_key(keys)
        if self._step_key and not _counts([each[self._step_key] for each in records if self._step_key in each]):
            self._step_key = step_key(keys, counters=())  # `steps` may be the mean length of an episode
        for key in keys:
            if plain_name(key) in _TIME_NAMES and _nanoseconds(next(each[key] for each in records if key in each)):
                self._time_key = key
        self._chosen = True

    def _read(self, values: Values, key: str) -> int | None:
        calls = values.pop(_CALLS, None)
        # A key such as `training/global_step` is one of the trainer's metrics too.
        step = calls if key == _CALLS else values.get(key) if "/" in key else values.pop(key, None)
        if step is None:  # logged between two steps, as timings and validation often are
            step = calls if calls is not None and self._calls_are_steps else self._step
        else:
            self._calls_are_steps = step == calls
        if not abs(step) <= STEP_MAGNITUDE:
            return None
        self._step = int(step)
        return self._step

    def _count(self, values: Values) -> int:
        epoch = values.get("epoch", self._epochs[-1] if self._epochs else 0.0)
        if any(key != "epoch" and not key.startswith(_EVALUATION) for key in values):
            if self._rewind_with_epoch and self._epochs and epoch < self._epochs[-1]:
                del self._epochs[bisect_left(self._epochs, epoch) :]  # the trainer started again from there
            self._epochs.append(epoch)
        return len(self._epochs)


def _counts(values: list[float]) -> bool:
    return all(value % 1 == 0 for value in values) and (len(values) < 3 or len(set(values)) > 1)


def _nanoseconds(unix_time: float) -> int:
    """From seconds, milliseconds, microseconds or nanoseconds. A duration gives 0."""
    for scale in (1e9, 1e6, 1e3, 1):
        if 1e18 <= unix_time * scale < 4e18:
            return int(unix_time * scale)
    return 0
