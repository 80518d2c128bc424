"""When each step ran. Phases have no step of their own, so this comes from the times at which steps were logged."""

from collections.abc import Sequence
from sqlite3 import Connection

import numpy as np

from rlmonitor.schema.records import DRIVER
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.series import SeriesReader
from rlmonitor.store.timeline import Window
from rlmonitor.views.timeline.scan import Phases

STEP_PHASE = "step"


class StepClock:
    """A step runs from the logging of the one before it, or from its attempt's start, until it is logged."""

    def __init__(self, database: Connection, attempts: Sequence[Attempt], reward_key: str | None, now_ns: int) -> None:
        reader = SeriesReader(database, attempts)
        series = reader.series(reward_key or next(iter(reader.keys()), ""))
        series = series[series.times_ns > 0]
        self.steps, self.ends = series.steps, np.maximum.accumulate(series.times_ns)
        self.in_progress = int(self.steps[-1]) + 1 if len(series) and attempts[-1].state == "running" else None
        if self.in_progress is not None:
            self.steps = np.append(self.steps, self.in_progress)
            self.ends = np.append(self.ends, max(now_ns, self.ends[-1] + 1))
        launches = np.array([attempt.started_ns for attempt in attempts])
        launched = launches[np.maximum(np.searchsorted(launches, self.ends) - 1, 0)]
        self.starts = np.minimum(np.maximum(np.append(0, self.ends)[:-1], launched), self.ends - 1)

    def ruler(self, window: Window, most: int) -> list[tuple[int, float, float]]:
        """Steps with their starts and ends in milliseconds. Of too many, the long ones and every so many."""
        first, last = self._places(window)
        strides = (size * 10**power for power in range(12) for size in (1, 2, 5))
        stride = next(stride for stride in strides if last - first <= most * stride)
        places = np.arange(first, last)
        is_long = (self.ends[places] - self.starts[places]) > (window.end_ns - window.start_ns) / most
        chosen = places[is_long | ((places + 1) % stride == 0)]
        times = ((each[chosen] / 1e6).tolist() for each in (self.starts, self.ends))
        return list(zip(self.steps[chosen].tolist(), *times, strict=True))

    def even_bins(self, window: Window, most: int) -> int:
        """Bins that are nearly a step wide would show stripes, so they are widened to a whole number of steps."""
        first, last = self._places(window)
        steps = last - first
        return most if steps <= most // 4 else steps // -(-steps // most)

    def _places(self, window: Window) -> tuple[int, int]:
        return int(np.searchsorted(self.ends, window.start_ns)), int(np.searchsorted(self.starts, window.end_ns))

    def place_of(self, step: int | None, at_ns: int | None) -> int:
        """That of a step or of the next logged one, else of the step at a time, else of the last that has ended."""
        if step is not None:
            return min(int(np.searchsorted(self.steps, step)), len(self.steps) - 1)
        if at_ns is not None:
            return min(int(np.searchsorted(self.ends, at_ns)), len(self.steps) - 1)
        return len(self.steps) - 1 - (self.in_progress is not None)

    def window(self, place: int, phases: Phases) -> Window:
        """The driver's own `step` phase is more exact, where one fills much of the time between two loggings."""
        logged = Window(int(self.starts[place]), int(self.ends[place]))
        if DRIVER not in phases.lanes or STEP_PHASE not in phases.names:
            return logged
        rows = phases.rows(logged)
        rows = rows[(rows["lane"] == phases.lanes.index(DRIVER)) & (rows["name"] == phases.names.index(STEP_PHASE))]
        inside = np.minimum(rows["end_ns"], logged.end_ns) - np.maximum(rows["start_ns"], logged.start_ns)
        rows = rows[2 * inside > rows["end_ns"] - rows["start_ns"]]
        return Window(int(rows["start_ns"].min()), int(rows["end_ns"].max())) if len(rows) else logged
