"""Training on rollouts from weights that are many versions old."""

from rlmonitor.alerts.health.level import LevelDetector


class StaleRollouts(LevelDetector):
    name = "stale_rollouts"
    signals = ("staleness",)

    def describe(self, level: float) -> str:
        return f"Rollouts are {level:.3g} weight versions old on average"
