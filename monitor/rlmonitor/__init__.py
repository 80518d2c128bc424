"""An online monitor for reinforcement-learning training of language models."""

from rlmonitor.client.calls import add_target, count, gauge, log, observe
from rlmonitor.client.phases import phase
from rlmonitor.client.session import finish, init
from rlmonitor.hooks.trl import attach

__all__ = ["add_target", "attach", "count", "finish", "gauge", "init", "log", "observe", "phase"]
