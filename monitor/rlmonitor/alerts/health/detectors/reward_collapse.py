"""Reward that falls well below its best earlier level."""

from itertools import pairwise
from math import sqrt

from rlmonitor.alerts.health.detector import Detector, RunState
from rlmonitor.alerts.health.series import Series


class RewardCollapse(Detector):
    name = "reward_collapse"
    signals = ("reward",)

    def __init__(self, series: Series, run: RunState) -> None:
        super().__init__(series, run)
        self.best: dict[int, float] = {}

    def judge(self) -> None:
        series = self.series
        for rows in (3, 6, 12, 24, 48, 96):
            if self.alert or series.count < 3 * rows:
                return
            earlier, now = series.mean(2 * rows, rows), series.mean(rows)
            best = self.best[rows] = max(self.best.get(rows, earlier), earlier)
            recent = series.values[-100:]
            noise = sum((b - a) ** 2 for a, b in pairwise(recent)) / (2 * len(recent) - 2)
            if best - now > 8 * sqrt(1.5 * noise / rows):
                self.fire(f"Reward fell from {best:.3g} to {now:.3g}.", severity="critical")
