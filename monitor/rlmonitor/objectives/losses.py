"""From advantages to the objective, which is the negative of the loss. Arrays end in an axis of tokens."""

from typing import NamedTuple

import numpy as np

from rlmonitor.objectives.advantages import Floats, Mask
from rlmonitor.objectives.parameters import KlEstimator, Parameters

LOG_RATIO_LIMIT = 20
SEQUENCE_LOG_RATIO_LIMIT = 10


class Surrogate(NamedTuple):
    unclipped: Floats
    clipped: Floats
    floor: Floats  # the dual clip; minus infinity where it does not apply
    objective: Floats


def masked_mean(values: Floats, mask: Mask) -> Floats:
    mean: Floats = np.where(mask, values, 0).sum(axis=-1, keepdims=True) / mask.sum(axis=-1, keepdims=True).clip(1)
    return mean


def ratios(log_ratio: Floats, mask: Mask, parameters: Parameters) -> Floats:
    if parameters.ratio == "token":
        return np.asarray(np.exp(log_ratio.clip(-LOG_RATIO_LIMIT, LOG_RATIO_LIMIT)))
    return np.broadcast_to(np.exp(masked_mean(log_ratio, mask).clip(None, SEQUENCE_LOG_RATIO_LIMIT)), mask.shape)


def surrogate(advantage: Floats, ratio: Floats, logprob: Floats, parameters: Parameters) -> Surrogate:
    unclipped = ratio * advantage
    clipped = ratio.clip(1 - parameters.clip_low, 1 + parameters.clip_high) * advantage
    floor = np.full(advantage.shape, -np.inf)
    if parameters.dual_clip is not None:
        floor = np.where(advantage < 0, parameters.dual_clip * advantage, floor)
    objective = np.maximum(np.minimum(unclipped, clipped), floor) if parameters.loss == "clip" else advantage * logprob
    return Surrogate(unclipped, clipped, floor, objective)


def kl(difference: Floats, estimator: KlEstimator, limit: float | None) -> Floats:
    """`difference` is the policy's log-probability minus the reference's."""
    if estimator == "k3":
        return np.minimum(np.expm1(-difference) + difference, np.inf if limit is None else limit)
    return {"k1": difference, "k2": difference**2 / 2, "abs": np.abs(difference)}[estimator]


def token_weights(mask: Mask, tokens: float, rollouts: float, parameters: Parameters) -> Floats:
    """The loss is minus the sum of each token's objective times its weight. The counts are the whole batch's."""
    divisors: dict[str, float | Floats] = {
        "token-mean": tokens,
        "token-sum": 1,
        "seq-mean-token-sum": rollouts,
        "seq-mean-token-mean": rollouts * mask.sum(axis=-1, keepdims=True).clip(1),
        "seq-mean-token-sum-norm": rollouts * (parameters.length_scale or mask.shape[-1]),
    }
    return np.asarray(mask / divisors[parameters.aggregation], dtype=np.float64)
