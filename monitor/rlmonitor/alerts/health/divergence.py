"""The shape of the warnings about a score that falls while the training reward rises."""

from collections import deque
from math import sqrt
from statistics import median
from typing import NamedTuple

from rlmonitor.alerts.health.changes import change_index, row_noise
from rlmonitor.alerts.health.detector import SeriesDetector
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.settings.health import DivergenceSettings

_POINTS = 3  # in a stretch
_KEPT_POINTS = 100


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
        self.steps: deque[int] = deque(maxlen=_KEPT_POINTS)  # the first that each point covers
        self.scores: deque[float] = deque(maxlen=_KEPT_POINTS)
        self.bends: deque[float] = deque(maxlen=_KEPT_POINTS - 2)  # second differences of the scores
        self.rewards: deque[list[float]] = deque(maxlen=_POINTS)  # the rows beside each of the last points
        self.best: _Stretch | None = None
        self.worst = float("inf")
        self.recovery = 0.0
        self.next_step = -(2**64)

    def judge(self) -> None:
        series, scores, reward = self.series, self.scores, self.run.signals.get("reward")
        if not (reward and (rewards := reward.since(self.next_step))):
            return
        self.next_step = series.step + 1
        self.steps.append(series.steps[-self.every])
        self.rewards.append(rewards)
        scores.append(c := series.mean(self.every))
        if len(scores) < _POINTS:
            return
        a, b = scores[-3], scores[-2]
        self.bends.append(abs(a - 2 * b + c))
        score = (a + b + c) / _POINTS
        if score < self.worst:
            self.worst = score
        if self.best is None or score > self.best.score:
            self.best = self._stretch(score)
        if self.alert:
            if score >= self.recovery:
                self.resolve()
        elif len(scores) >= 2 * _POINTS and self._has_fallen(self.best.score, score):
            best, now = self.best, self._stretch(score)
            error = row_noise(reward.values[-100:]) * sqrt(1 / now.reward_rows + 1 / best.reward_rows)
            if now.reward - best.reward > 2 * error:
                self._warn(best, now, reward)

    def _stretch(self, score: float) -> _Stretch:
        reward = sum(sum(rows) / len(rows) for rows in self.rewards) / _POINTS
        return _Stretch(score, reward, sum(map(len, self.rewards)))

    def _has_fallen(self, best: float, score: float) -> bool:
        drop, bends = best - score, self.bends
        return (
            drop > self.settings.share * (best - self.worst)
            # Two estimates of noise, since a score that is mostly constant has a median bend of 0.
            and drop > self.settings.deviations * sum(bends) / len(bends) / 1.95
            and drop > self.settings.deviations * median(bends) / 1.65
            and drop > 1e-7 * abs(best)
        )

    def _warn(self, best: _Stretch, now: _Stretch, reward: Series) -> None:
        onset_step = self.steps[change_index(list(self.scores), best.score, now.score)]
        self.recovery = best.score - self.settings.share / 2 * (best.score - now.score)
        summary = (
            f"{self.series.key} fell from {best.score:.3g} to {now.score:.3g} "
            f"while the training reward rose from {best.reward:.3g} to {now.reward:.3g}."
        )
        self.fire(summary, [self.series, reward], onset_step, before=best.score, after=now.score)
