"""Steps that have become slower than longer responses can explain."""

from typing import NamedTuple

from rlmonitor.alerts.health.changes import change_index
from rlmonitor.alerts.health.detector import Detector
from rlmonitor.alerts.health.state import RunState

_ROWS = 15  # a median of these ignores validations and checkpoints


class _Pace(NamedTuple):
    seconds: float
    tokens: float
    step: int


class SlowSteps(Detector):
    name = "slow_steps"
    every = 5

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.settings = run.settings.slow_steps
        self.series = run.clock
        self.fastest: _Pace | None = None

    def judge(self) -> None:
        series = self.run.step_seconds
        if series is not self.series:  # a trainer's own figure may leave out time that the clock counts
            self.series, self.fastest = series, None
        if series.count < _ROWS:
            return
        length = self.run.signals.get("response_length")
        tokens = max(length.mean(_ROWS), 1) if length and length.values else 0
        now = _Pace(series.median(_ROWS), tokens, series.steps[-_ROWS])
        if self.fastest is None:
            self.fastest = now
        # Time grows at most in proportion to length, and a fixed part of it does not shrink.
        growth = max(now.tokens / self.fastest.tokens, 1) if self.fastest.tokens else 1
        expected = self.fastest.seconds * growth
        if self.alert:
            if now.seconds <= expected * (1 + self.settings.ratio) / 2:
                self.resolve()
        elif now.seconds < self.fastest.seconds:
            self.fastest = min(self.fastest, now._replace(seconds=series.median(3 * _ROWS)))
        elif now.seconds > max(expected * self.settings.ratio, expected + self.settings.min_seconds):
            before = self.fastest.seconds
            start = series.index(self.fastest.step)
            onset_step = series.steps[start + change_index(series.values[start:], before, now.seconds)]
            summary = f"Steps take {now.seconds:.4g} s, up from {before:.4g} s before step {onset_step}"
            summary += ", which is more than the length of the responses explains." if length else "."
            self.fire(summary, [series, length or series], onset_step, before=before, after=now.seconds)
