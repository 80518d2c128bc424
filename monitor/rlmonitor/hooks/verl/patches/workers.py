"""The phases of ranks and of rollout replicas."""

from functools import partial

from rlmonitor.client.phases import phase
from rlmonitor.hooks.verl.lanes import own_lane
from rlmonitor.hooks.verl.patching import Patch
from rlmonitor.hooks.wrapping import around_block

_WORKER = "verl.workers.engine_workers:ActorRolloutRefWorker"


def _traced(_: type, state_name: str, *, state_lane_id: object = None, **labels: object) -> phase:
    attributes = {label: value for label, value in labels.items() if label not in ("name", "lane")}
    return phase(state_name, None if state_lane_id is None else str(state_lane_id), **attributes)


def _untraced(name: str, /, *_: object, **__: object) -> phase:
    return phase(name, own_lane())


PATCHES = (
    Patch("rank and replica phases", ("verl.utils.tracking:RLInsightLogger.trace_state",), _traced, around_block),
    *(
        # The prefix keeps a rank's durations apart from those of the driver's phase for the same work.
        Patch(f"the phase actor_{method}", (f"{_WORKER}.{method}",), partial(_untraced, f"actor_{method}"))
        for method in ("init_model", "update_weights", "save_checkpoint", "load_checkpoint")
    ),
)
