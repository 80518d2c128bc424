"""Responses that repeat themselves."""

from rlmonitor.alerts.health.level import LevelDetector


class DegenerateRepetition(LevelDetector):
    name = "degenerate_repetition"
    signals = ("repetition",)

    def describe(self, level: float) -> str:
        return f"The share of a response's token 4-grams that are repeats is {level:.2g}"
