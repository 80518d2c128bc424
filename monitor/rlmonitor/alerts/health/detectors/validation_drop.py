"""Validation that falls while the training reward rises."""

from rlmonitor.alerts.health.divergence import DivergenceDetector


class ValidationDrop(DivergenceDetector):
    name = "validation_drop"
    signals = ("validation",)

    def judge(self) -> None:
        if not self.series.key.endswith("std"):  # verl logs the spread of some scores beside them
            super().judge()
