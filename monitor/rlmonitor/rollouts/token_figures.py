"""Figures of one rollout that need its tokens."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlmonitor.schema.rollouts import Rollout

PROBE_FIELDS = ("tokens", "token_ids", "action_mask", "logprobs", "old_logprobs", "rollout_logprobs")
_GRAM = 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Gap(NamedTuple):
    mean: float  # NaN with no tokens
    tokens: int


def token_gaps(rollout: Rollout) -> NDArray[np.float32] | None:
    """The absolute difference between the trainer's and the sampler's probability of each token."""
    trainer = rollout.logprobs if rollout.old_logprobs is None else rollout.old_logprobs
    if trainer is None or rollout.rollout_logprobs is None:
        return None
    with np.errstate(all="ignore"):
        gaps: NDArray[np.float32] = np.abs(np.exp(trainer) - np.exp(rollout.rollout_logprobs))
    return gaps


def sampler_gap(rollout: Rollout) -> Gap:
    gaps = token_gaps(rollout)
    if gaps is None:
        return Gap(np.nan, 0)
    counted = np.isfinite(gaps) if rollout.action_mask is None else np.isfinite(gaps) & rollout.action_mask
    tokens = int(np.count_nonzero(counted))
    return Gap(float((gaps if tokens == len(gaps) else gaps[counted]).sum()) / tokens if tokens else np.nan, tokens)


def repetition(rollout: Rollout) -> float | None:
    """The share of the model's token 4-grams that came earlier in the response."""
    if rollout.token_ids is None and rollout.tokens is None:
        return None
    ids = np.array([hash(token) for token in rollout.tokens]) if rollout.token_ids is None else rollout.token_ids
    ids = (ids if rollout.action_mask is None else ids[rollout.action_mask]).astype(np.uint64)
    count = len(ids) - _GRAM + 1
    if count < 1:
        return None
    grams = np.zeros(count, np.uint64)
    for offset in range(_GRAM):
        grams = grams * _MIXER + ids[offset : offset + count]
    grams.sort()
    return float(np.count_nonzero(grams[1:] == grams[:-1])) / count
