"""The shape of the warnings about a signal that should stay low."""

from math import inf
from typing import ClassVar

from rlmonitor.alerts.health.changes import change_index
from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.settings.health import LevelSettings


class LevelDetector(SeriesDetector):
    """Warns when the median of recent rows passes a limit, or rises far above the lowest that it has been."""

    every = 3
    rows: ClassVar[int] = 6

    def __init__(self, run: RunState, series: Series) -> None:
        super().__init__(run, series)
        self.settings: LevelSettings = getattr(run.settings, self.name)
        self.lowest = inf
        self.calm_checks = 0

    def describe(self, level: float) -> str:
        """The start of the summary: what the signal's level is now."""
        raise NotImplementedError

    def judge(self) -> None:
        series, limit, rise = self.series, self.settings.limit, self.settings.rise
        level = series.median(self.rows)
        bound = min(limit or inf, self.lowest + (rise or inf))
        if self.alert:
            self.calm_checks = self.calm_checks + 1 if level < 0.75 * bound else 0
            if self.calm_checks >= 4:
                self.resolve()
        elif level > bound:
            self.calm_checks = 0
            self._warn(level, bound)
        elif rise and level < self.lowest and series.count >= self.rows:
            self.lowest = min(self.lowest, series.mean(5 * self.rows))

    def _warn(self, level: float, bound: float) -> None:
        series = self.series
        before = min(self.lowest, bound / 2)
        onset_step = series.steps[change_index(series.values, before, level)]
        cause = f"over the limit of {bound:.3g}" if bound == self.settings.limit else f"up from {self.lowest:.2g}"
        summary = f"{self.describe(level)}, {cause}, in a rise that began at step {onset_step}."
        if onset_step == series.steps[0]:
            summary = f"{self.describe(level)}, {cause}."
        self.fire(summary, [series], onset_step, level=level, bound=bound)
