"""Training health: detectors that read a run's steps."""

from rlmonitor.alerts.health.engine import TrainingHealth

__all__ = ["TrainingHealth"]
