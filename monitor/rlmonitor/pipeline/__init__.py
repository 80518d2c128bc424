"""A generic pipeline of steps. It serves batches of rollouts and the transitions of a control loop alike."""

from rlmonitor.pipeline.core import Pipeline, StepFailed, StepTiming
from rlmonitor.pipeline.registry import import_plugins, register_step
from rlmonitor.pipeline.transitions import EpisodeStatistics, Transition

__all__ = ["EpisodeStatistics", "Pipeline", "StepFailed", "StepTiming", "Transition", "import_plugins", "register_step"]
