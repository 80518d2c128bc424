"""The lane of a verl process, and the rollout that an asyncio task is working on."""

import os
import re
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache

from rlmonitor.client import ray_state
from rlmonitor.schema.records import DRIVER


@dataclass
class Trajectory:
    identity: dict[str, object]  # the attributes of each of its phases
    turns: int = 0


TRAJECTORY: ContextVar[Trajectory | None] = ContextVar("rlmonitor_trajectory", default=None)


@cache
def own_lane() -> str:
    """Outside rollouts, a process is either a rank of a worker group or directs the others."""
    return f"rank_{os.environ['RANK']}" if "WG_BACKEND" in os.environ else DRIVER


@lru_cache(maxsize=64)
def traced_lane(name: str) -> str:
    """From verl 0.10, an engine gives its actor's name. Those of reward and teacher models keep theirs."""
    numbered = re.match(r"[a-z]+_server_(?:prefill_|decode_)?(\d+)_", name)
    return f"replica_{numbered[1]}" if numbered else name


@cache
def agent_lane() -> str:
    name = sys.modules["ray"].get_runtime_context().get_actor_name() if ray_state.in_worker() else None
    numbered = re.search(r"agent_loop_worker_(\d+)", name or "")
    return f"agent_{numbered[1] if numbered else os.getpid()}"
