"""From rewards to advantages. Arrays are padded: a row for each rollout. NaN is a number that nobody recorded."""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlmonitor.objectives.parameters import Parameters

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
WHITEN_EPSILON = 1e-8


@dataclass(kw_only=True)
class Episodes:
    scores: Floats  # [rollout]; it is earned on the last token
    group: NDArray[np.intp]  # [rollout]
    lengths: NDArray[np.intp]  # [rollout]
    mask: Mask  # [rollout, token]
    components: Floats | None = None  # [rollout, component]
    weights: Floats | None = None  # [component]
    values: Floats | None = None  # [rollout, token]
    reward_kl: Floats | None = None  # [rollout, token]


class Normalised(NamedTuple):
    """Each is [rollout, component]."""

    baseline: Floats
    spread: Floats
    result: Floats


@dataclass(kw_only=True)
class Advantages:
    token_rewards: Floats
    normalised: Normalised | None  # with a group's baseline
    deltas: Floats | None  # with a critic
    raw: Floats  # before whitening
    mean: float
    variance: float
    final: Floats


def mean_and_variance(values: Floats) -> tuple[float, float]:
    """Of those that are known. The variance is a sample's."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return (float(known[0]) if len(known) else np.nan), np.nan
    if known.min() == known.max():  # rounding would leave a residue, which a division then blows up
        return float(known[0]), 0.0
    return float(known.mean()), float(known.var(ddof=1))


def normalise(rewards: Floats, group: NDArray[np.intp], parameters: Parameters) -> Normalised:
    """Compares each column within each group. As in verl, a group of one has baseline 0 and spread 1."""
    baseline, spread = np.zeros_like(rewards), np.ones_like(rewards)
    for column, values in enumerate(rewards.T):
        for number in np.unique(group):
            members = np.flatnonzero((group == number) & ~np.isnan(values))
            if len(members) > 1:
                mean, variance = mean_and_variance(values[members])
                pull = (mean - values[members]) / (len(members) - 1) if parameters.baseline == "leave_one_out" else 0
                baseline[members, column], spread[members, column] = mean + pull, variance**0.5
        if parameters.scale == "batch_std":
            spread[:, column] = mean_and_variance(values)[1] ** 0.5
    centred = rewards - baseline
    if parameters.scale == "none":
        return Normalised(baseline, spread, centred)
    return Normalised(baseline, spread, np.where(centred == 0, 0, centred / (spread + parameters.std_epsilon)))


@np.errstate(all="ignore")
def estimate(episodes: Episodes, parameters: Parameters) -> Advantages:
    mask = episodes.mask
    rewards = np.zeros(mask.shape)
    rewards[np.arange(len(mask)), np.maximum(episodes.lengths - 1, 0)] = episodes.scores
    if episodes.reward_kl is not None:
        rewards -= np.where(mask, parameters.reward_kl_coef * episodes.reward_kl, 0)

    normalised = deltas = None
    if parameters.uses_group:
        by_component = parameters.per_component and episodes.components is not None
        table = episodes.components if by_component else rewards.sum(axis=1, keepdims=True)
        assert table is not None
        normalised = normalise(table, episodes.group, parameters)
        weighted = normalised.result * (episodes.weights if by_component and episodes.weights is not None else 1)
        outcome = np.where(np.isnan(weighted).all(axis=1), np.nan, np.nansum(weighted, axis=1))
        raw = np.where(mask, outcome[:, None], 0)
    elif parameters.baseline == "critic":
        values = np.full(mask.shape, np.nan) if episodes.values is None else episodes.values
        deltas = rewards + parameters.gamma * following(values, mask) - values
        raw = _discounted(deltas, mask, parameters.gamma * parameters.lam)
    else:
        raw = _discounted(rewards, mask, parameters.gamma)

    mean = variance = np.nan
    final = raw
    if parameters.whiten == "tokens":
        mean, variance = mean_and_variance(raw[mask])
        final = np.where(mask, (raw - mean) / np.sqrt(variance + WHITEN_EPSILON), 0)
    elif parameters.whiten == "rollouts":
        mean, variance = mean_and_variance(np.where(mask, raw, 0).sum(axis=1) / mask.sum(axis=1))
        final = np.where(mask, (raw - mean) / (np.sqrt(variance) + parameters.std_epsilon), 0)
    return Advantages(
        token_rewards=rewards, normalised=normalised, deltas=deltas, raw=raw, mean=mean, variance=variance, final=final
    )


def following(values: Floats, mask: Mask) -> Floats:
    """For each of the model's tokens, the value at its next one; 0 after the last."""
    result = np.zeros(mask.shape)
    for row, own in enumerate(mask):
        positions = np.flatnonzero(own)
        result[row, positions[:-1]] = values[row, positions[1:]]
    return result


def _discounted(terms: Floats, mask: Mask, factor: float) -> Floats:
    result = np.zeros(mask.shape)
    for row, own in enumerate(mask):
        backwards = terms[row, own][::-1]
        if factor == 1:
            result[row, own] = backwards.cumsum()[::-1]
        else:
            result[row, own] = list(accumulate(backwards.tolist(), lambda later, term: term + factor * later))[::-1]
    return result
