"""NaN or infinity in training."""

from rlmonitor.alerts.health.detector import Detector


class Nonfinite(Detector):
    name = "nonfinite"
    signals = ("grad_norm",)
    every = 0

    def judge(self) -> None:
        if not self.alert:
            self.fire(f"{self.series.key} is {self.series.latest}.", severity="critical")
