"""Host or device memory on course to run out."""

from itertools import pairwise
from statistics import median
from typing import NamedTuple

from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState

_SPANS = (20, 80, 320, 1000)  # rows
_REACH = 20  # no forecast goes further than this many times the span that it rests on
_BRIEF_SECONDS = 600  # start-up and other tenants grow steadily for this long
_BRIEF_REACH = 1
_LOWEST_SHARE = 0.5  # of the limit: a steady leak gets there with at least half of its time left
_HOST_LIMIT = 0.95  # Ray kills a worker at this share of a node's memory


class _Forecast(NamedTuple):
    onset_step: int
    level: float
    slope: float  # for each step
    steps_left: float
    seconds_left: float | None


class MemoryExhaustion(SeriesDetector):
    name = "memory_exhaustion"
    signals = ("host_memory_fraction", "device_memory_fraction", "host_memory_gib", "device_memory_gib")
    every = 10

    def __init__(self, run: RunState, series: Series) -> None:
        super().__init__(run, series)
        settings = self.settings = run.settings.memory_exhaustion
        self.subject, _, self.unit = series.signal.split("_")
        is_host = self.subject == "host"
        capacity = 1 if self.unit == "fraction" else settings.host_gib if is_host else settings.device_gib
        self.limit = (capacity or 0) * (_HOST_LIMIT if is_host else 1)
        self.calm_checks = 0
        self.peak = 0.0  # since it fired
        if (kept := run.firing.get((self.name, self.subject))) and kept.keys[0] == series.key:
            self.alert = kept

    def judge(self) -> None:
        if not self.limit:
            return
        margin, level = 2 if self.alert else 1, self.series.median(self.every)
        spans = _SPANS if level >= _LOWEST_SHARE * self.limit else ()
        forecasts = (self._forecast(rows) for rows in spans if rows <= self.series.count)
        forecast = next((f for f in forecasts if f and self._is_near(f, margin)), None)
        # Growth that is uneven for a while has not stopped.
        self.calm_checks = 0 if forecast or level > self.peak else self.calm_checks + 1
        self.peak = max(self.peak, level) if self.alert else level
        if forecast and not self.alert:
            self._warn(forecast)
        elif self.calm_checks == 5:
            self.resolve()

    def _forecast(self, rows: int) -> _Forecast | None:
        """Only for growth in every quarter of the span: one jump, or a cache that is filling up, is no leak."""
        steps, values, size = self.series.steps, self.series.values, rows // 4
        if values[-1] <= values[-rows]:
            return None
        levels = [median(values[start : start + size or None : 1 + size // 16]) for start in range(-rows, 0, size)]
        growth = levels[-1] - levels[0]
        rises = [b - a for a, b in pairwise(levels)]
        if growth < 1e-6 * self.limit or min(rises) <= growth / 6 or rises[-1] <= 0.7 * rises[0]:
            return None
        if growth <= 3 * median(abs(b - a) for a, b in pairwise(values[-20:])):
            return None
        middle_step = steps[-1 - size // 2]
        slope = growth / (middle_step - steps[-1 - size // 2 - 3 * size])
        level = levels[-1] + slope * (steps[-1] - middle_step)
        steps_left = max(self.limit - level, 0) / slope
        span, pace = steps[-1] - steps[-rows], self.run.step_seconds
        seconds = pace.median(rows) if pace.values else None
        if steps_left > span * (_BRIEF_REACH if seconds and span * seconds < _BRIEF_SECONDS else _REACH):
            return None
        return _Forecast(steps[-rows], level, slope, steps_left, None if seconds is None else steps_left * seconds)

    def _is_near(self, forecast: _Forecast, margin: float) -> bool:
        if forecast.seconds_left is None:
            return forecast.steps_left < margin * self.settings.steps
        return forecast.seconds_left < margin * self.settings.hours * 3600

    def _warn(self, forecast: _Forecast) -> None:
        scale, unit = (100, "%") if self.unit == "fraction" else (1, " GiB")
        left = f"{forecast.steps_left:,.0f} steps"
        if (seconds := forecast.seconds_left) is not None:
            left = f"{seconds / 3600:.1f} hours ({left})" if seconds > 5400 else f"{seconds / 60:.0f} minutes ({left})"
        summary = (
            f"{self.subject.capitalize()} memory is at {forecast.level * scale:.4g}{unit} and grows by "
            f"{forecast.slope * scale:.2g}{unit} a step, so it reaches {self.limit * scale:.4g}{unit} in about {left}."
        )
        self.fire(
            summary, [self.series], forecast.onset_step, steps_left=round(forecast.steps_left), seconds_left=seconds
        )
