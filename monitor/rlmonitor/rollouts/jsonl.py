"""Our own file of rollouts: JSON Lines, each a rollout's fields with its `step`."""

import msgspec

from rlmonitor.rollouts.packing import to_record
from rlmonitor.schema.rollouts import Rollout


def rollout_line(rollout: Rollout, *, step: int, validation: bool = False, total: int | None = None) -> str:
    """`total` is the size of the step's batch, which tells a reader that the file holds only a sample of it."""
    place = {"step": step} | ({"validation": True} if validation else {}) | ({"total": total} if total else {})
    return msgspec.json.encode(place | to_record(rollout)).decode() + "\n"  # NaN becomes null
