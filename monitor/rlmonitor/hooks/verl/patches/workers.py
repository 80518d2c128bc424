"""The phases of ranks and of rollout replicas."""

from functools import partial
from typing import Any

from rlmonitor.client.phases import phase
from rlmonitor.hooks.verl.lanes import own_lane, traced_lane
from rlmonitor.hooks.verl.patching import Patch
from rlmonitor.hooks.wrapping import around_block, around_decorated

_WORKER = "verl.workers.engine_workers:ActorRolloutRefWorker"
_TRACER = "verl.utils.tracking:RLInsightLogger"
_WEIGHT_UPDATES = ("update_weights", "update_weight")  # verl's two names for our `actor_update_weights`


def _traced(_: type, state_name: str, *, state_lane_id: object = None, **labels: object) -> phase | None:
    if state_name in _WEIGHT_UPDATES:
        return None
    attributes = {label: value for label, value in labels.items() if label not in ("name", "lane")}
    return phase(state_name, None if state_lane_id is None else traced_lane(str(state_lane_id)), **attributes)


def _decorated(given: tuple[tuple[Any, ...], dict[str, Any]], worker: Any, /, *_: object, **__: object) -> phase | None:
    """verl's decorator passes through `trace_state` only while rl-insight is on."""
    (logger, state_name), options = given
    lane = options.get("state_lane_id")
    if logger.enabled():
        return None
    return _traced(logger, state_name, state_lane_id=lane(worker) if callable(lane) else lane)


def _untraced(name: str, /, *_: object, **__: object) -> phase:
    return phase(name, own_lane())


PATCHES = (
    Patch("rank and replica phases", (f"{_TRACER}.trace_state",), _traced, around_block),
    Patch(
        "the engines' sleeping and waking",
        (f"{_TRACER}.trace_state_decorator",),
        _decorated,
        around_decorated,
        since="0.10",
    ),
    *(
        # The prefix keeps a rank's durations apart from those of the driver's phase for the same work.
        Patch(f"the phase actor_{method}", (f"{_WORKER}.{method}",), partial(_untraced, f"actor_{method}"))
        for method in ("init_model", "update_weights", "save_checkpoint", "load_checkpoint")
    ),
)
