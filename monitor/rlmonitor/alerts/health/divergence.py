"""The shape of the warnings about a score that falls while the training reward rises."""

from collections import deque
from math import sqrt
from statistics import fmean, median
from typing import NamedTuple

from rlmonitor.alerts.health.changes import change_index, row_noise
from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.settings.health import DivergenceSettings

_POINTS = 3  # in a stretch


class _Point(NamedTuple):
    step: int  # the first that it covers
    score: float
    reward: float
    reward_rows: int


class _Stretch(NamedTuple):
    score: float
    reward: float
    reward_rows: int


class DivergenceDetector(SeriesDetector):
    """A point is the mean of `every` rows, beside the training reward since the point before."""

    def __init__(self, run: RunState, series: Series) -> None:
        super().__init__(run, series)
        self.subject = series.key
        self.settings: DivergenceSettings = getattr(run.settings, self.name)
        self.points: deque[_Point] = deque(maxlen=100)
        self.best: _Stretch | None = None
        self.worst = float("inf")
        self.recovery = 0.0
        self.next_step = -(2**64)

    def judge(self) -> None:
        series, reward = self.series, self.run.signals.get("reward")
        if not (reward and (rewards := reward.since(self.next_step))):
            return
        self.next_step = series.step + 1
        self.points.append(_Point(series.steps[-self.every], series.mean(self.every), fmean(rewards), len(rewards)))
        if len(self.points) < _POINTS:
            return
        a, b, c = (self.points[index] for index in range(-_POINTS, 0))
        now = _Stretch(
            (a.score + b.score + c.score) / _POINTS,
            (a.reward + b.reward + c.reward) / _POINTS,
            a.reward_rows + b.reward_rows + c.reward_rows,
        )
        self.worst = min(self.worst, now.score)
        if self.best is None or now.score > self.best.score:
            self.best = now
        if self.alert:
            if now.score >= self.recovery:
                self.resolve()
        elif len(self.points) >= 2 * _POINTS and self._diverged(self.best, now, reward):
            self._warn(self.best, now, reward)

    def _diverged(self, best: _Stretch, now: _Stretch, reward: Series) -> bool:
        drop, gain = best.score - now.score, now.reward - best.reward
        if gain <= 0 or drop <= self.settings.share * (best.score - self.worst) or drop <= 1e-7 * abs(best.score):
            return False
        scores = [point.score for point in self.points]
        bends = [abs(a - 2 * b + c) for a, b, c in zip(scores, scores[1:], scores[2:], strict=False)]
        noise = max(median(bends) / 1.65, fmean(bends) / 1.95)  # a score that is mostly constant has a median of 0
        if drop <= self.settings.deviations * noise:
            return False
        return gain > 2 * row_noise(reward.values[-100:]) * sqrt(1 / now.reward_rows + 1 / best.reward_rows)

    def _warn(self, best: _Stretch, now: _Stretch, reward: Series) -> None:
        onset = self.points[change_index([point.score for point in self.points], best.score, now.score)]
        self.recovery = best.score - self.settings.share / 2 * (best.score - now.score)
        summary = (
            f"{self.series.key} fell from {best.score:.3g} to {now.score:.3g} "
            f"while the training reward rose from {best.reward:.3g} to {now.reward:.3g}."
        )
        self.fire(summary, [self.series, reward], onset.step, before=best.score, after=now.score)
