"""An online monitor for reinforcement-learning training of language models."""

from rlmonitor.client.calls import add_target, count, gauge, log, observe
from rlmonitor.client.phases import phase
from rlmonitor.client.rollouts import log_rollouts
from rlmonitor.client.session import finish, init
from rlmonitor.hooks.trl import attach

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rlmonitor.schema.rollouts import Rollout
else:

    def __getattr__(name: str) -> object:
        """`Rollout` needs msgspec, which `import rlmonitor` must not load."""
        if name != "Rollout":
            raise AttributeError(f"module 'rlmonitor' has no attribute {name!r}")
        from rlmonitor.schema.rollouts import Rollout

        return Rollout


__all__ = [
    "Rollout",
    "add_target",
    "attach",
    "count",
    "finish",
    "gauge",
    "init",
    "log",
    "log_rollouts",
    "observe",
    "phase",
]
