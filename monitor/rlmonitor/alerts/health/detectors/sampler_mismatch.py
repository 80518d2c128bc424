"""The sampler and the trainer disagree on the probabilities of the same tokens."""

from rlmonitor.alerts.health.level import LevelDetector


class SamplerMismatch(LevelDetector):
    name = "sampler_mismatch"
    signals = ("sampler_gap",)

    def describe(self, level: float) -> str:
        return f"The sampler's and the trainer's token probabilities differ by {level:.3g} on average"
