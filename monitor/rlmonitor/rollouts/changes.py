"""Describes what a step did to a batch, for `pipeline trace`. Text is quoted, so it can't drive a terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.packing import pack_rollout, stored_bytes
from rlmonitor.schema.rollouts import Rollout

_SHOWN_CHARS = 70


def summary(batch: RolloutBatch) -> str:
    size = sum(stored_bytes(pack_rollout(rollout)) for rollout in batch.rollouts)
    return f"{len(batch.rollouts)} of {batch.total} rollouts kept, {size:,} bytes, {len(batch.scalars)} scalars"


def describe_changes(before: RolloutBatch, after: RolloutBatch) -> Iterator[str]:
    for key, value in after.scalars.items():
        if before.scalars.get(key) != value:
            yield f"{repr(key)[1:-1]} = {value:.6g}"
    for key in before.scalars.keys() - after.scalars.keys():
        yield f"{repr(key)[1:-1]} removed"
    earlier = {rollout.index: rollout for rollout in before.rollouts}
    reasons = Counter(reason for rollout in after.rollouts if rollout.index not in earlier for reason in rollout.kept)
    if reasons:
        yield "kept as " + ", ".join(f"{reason} ({count})" for reason, count in sorted(reasons.items()))
    if dropped := earlier.keys() - {rollout.index for rollout in after.rollouts}:
        yield f"{len(dropped)} dropped"
    pairs = [(earlier[rollout.index], rollout) for rollout in after.rollouts if rollout.index in earlier]
    for name in Rollout.__struct_fields__:
        if changed := [(old, new) for old, new in pairs if _plain(old, name) != _plain(new, name)]:
            old, new = changed[0]
            yield f"{name} changed in {len(changed)}; rollout {new.index} now has {_difference(old, new, name)}"


def _plain(rollout: Rollout, name: str) -> str:
    value: Any = getattr(rollout, name)
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _difference(old: Rollout, new: Rollout, name: str) -> str:
    """Only the new value: the old one may be the secret."""
    text = _plain(new, name)
    first = next((at for at, (was, now) in enumerate(zip(_plain(old, name), text, strict=False)) if was != now), 0)
    start = max(0, first - _SHOWN_CHARS // 3)
    return "…" * (start > 0) + text[start : start + _SHOWN_CHARS] + "…" * (start + _SHOWN_CHARS < len(text))
