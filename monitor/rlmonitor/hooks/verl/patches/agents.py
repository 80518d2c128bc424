"""One phase for each trajectory, with its turns and tool calls inside. Each names its rollout."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rlmonitor.client.phases import phase
from rlmonitor.client.values import to_plain
from rlmonitor.hooks.verl.lanes import TRAJECTORY, Trajectory, agent_lane
from rlmonitor.hooks.verl.patching import Patch

_PACKAGE = "verl.experimental.agent_loop"


@contextmanager
def _rollout(_: object, /, sampling_params: object, trajectory: Mapping[str, Any], **row: Any) -> Iterator[None]:
    known = {
        "uid": row.get("uid"),
        "sample": row.get("session_id", trajectory.get("rollout_n")),
        "index": trajectory.get("sample_index"),
        "step": trajectory.get("step"),
    }
    identity: dict[str, object] = {name: to_plain(value) for name, value in known.items() if value is not None}
    token = TRAJECTORY.set(Trajectory(identity))
    try:
        with phase("validation_rollout" if trajectory.get("validate") else "rollout", agent_lane(), **identity):
            yield
    finally:
        TRAJECTORY.reset(token)


def _tool_call(_: object, /, tool_call: Any, *__: object, **___: object) -> phase:
    trajectory = TRAJECTORY.get()
    return phase("tool_call", None, tool=tool_call.name, **(trajectory.identity if trajectory else {}))


PATCHES = (
    Patch("rollout phases", (f"{_PACKAGE}.agent_loop:AgentLoopWorker._run_agent_loop",), _rollout),
    Patch("tool call phases", (f"{_PACKAGE}.tool_agent_loop:ToolAgentLoop._call_tool",), _tool_call),
)
