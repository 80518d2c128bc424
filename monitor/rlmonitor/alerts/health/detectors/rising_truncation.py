"""More and more responses are cut off at the length limit."""

from rlmonitor.alerts.health.level import LevelDetector


class RisingTruncation(LevelDetector):
    name = "rising_truncation"
    signals = ("truncation",)
    rows = 12

    def describe(self, level: float) -> str:
        return f"The share of responses cut off at the length limit is {level:.2g}"
