"""The scalars of a step that came in several batches, as if it had come in one."""

import math
from collections.abc import Sequence

import numpy as np

from rlmonitor.rollouts.figures import prefix_of, whole_step
from rlmonitor.schema.rollouts import OUTCOME_FIELDS, Figures

_SOURCE_MEAN = "/reward_mean"


def merge_figures(batches: Sequence[Figures], validation: bool) -> dict[str, float]:
    """A scalar of a user's own step is taken for a mean over its batch's rollouts."""
    if len(batches) == 1:
        return batches[0].scalars
    prefix, holders = prefix_of(validation), dict[str, list[Figures]]()
    for batch in batches:
        for key in batch.scalars:
            holders.setdefault(key, []).append(batch)
    scalars = {key: _mean(key, own) for key, own in holders.items()}
    for key, own in holders.items():
        if key.startswith(f"{prefix}source/") and key.endswith(_SOURCE_MEAN):
            scalars |= _spread(key, own, scalars[key])
    if outcomes := b"".join(batch.outcomes for batch in batches):
        rows = np.frombuffer(outcomes, OUTCOME_FIELDS)
        names = np.where(rows["group"] == 0, -1 - np.arange(len(rows)), rows["group"])
        groups = np.unique(names, return_inverse=True)[1]
        figures = whole_step(rows["reward"], rows["length"].astype(np.float64), groups, batches[-1].success_reward)
        scalars |= {prefix + figure.key: float(figure.value) for figure in figures}
    return scalars


def _weight(key: str, batch: Figures) -> int:
    return batch.weights.get(key) or max(1, batch.size)


def _mean(key: str, batches: Sequence[Figures]) -> float:
    first = batches[0].scalars[key]
    if all(batch.scalars[key] == first for batch in batches):
        return first
    return sum(each.scalars[key] * _weight(key, each) for each in batches) / sum(_weight(key, each) for each in batches)


def _spread(mean_key: str, batches: Sequence[Figures], mean: float) -> dict[str, float]:
    key, squares, count = mean_key.removesuffix(_SOURCE_MEAN) + "/reward_std", 0.0, 0
    for batch in batches:
        size, spread, offset = _weight(mean_key, batch), batch.scalars.get(key, 0.0), batch.scalars[mean_key] - mean
        squares += (size - 1) * spread * spread + (0 if abs(offset) < 1e-12 * abs(mean) else size * offset * offset)
        count += size
    return {key: math.sqrt(squares / (count - 1))} if count > 1 else {}
