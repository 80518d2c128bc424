"""The built-in steps of the rollout pipeline. Importing this package registers them."""

from rlmonitor.rollouts.steps.decode import Decode
from rlmonitor.rollouts.steps.redact import Redact
from rlmonitor.rollouts.steps.sample import Sample
from rlmonitor.rollouts.steps.statistics import Statistics
from rlmonitor.rollouts.steps.truncate import Truncate

__all__ = ["Decode", "Redact", "Sample", "Statistics", "Truncate"]
