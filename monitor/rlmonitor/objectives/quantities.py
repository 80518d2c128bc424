"""The value of each term of the formula cards, at one token."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from rlmonitor.objectives import losses
from rlmonitor.objectives.advantages import following
from rlmonitor.objectives.algorithms import Situation
from rlmonitor.objectives.working import Working


class BatchSize(NamedTuple):
    """As a `RolloutStep` records it."""

    total: int
    action_tokens: int | None


def situation_at(working: Working, token: int) -> Situation:
    parameters = working.parameters
    return Situation(
        uses_group=parameters.uses_group,
        by_component=bool(working.component_names),
        alone=int(np.count_nonzero(~np.isnan(working.episodes.scores))) < 2,
        kl_in_reward=working.episodes.reward_kl is not None,
        advantage_from=working.advantage_from,
        has_tokens=working.rollout.token_count > 0,
        masked=not working.mask[token],
        ratio_from=working.ratio_from,
        floored=bool(np.isfinite(working.surrogate.floor[token])),
        has_reference=working.has_reference,
        kl_in_loss=working.kl_in_loss,
        kl_limited=bool(working.kl[token] == parameters.kl_limit),
    )


@np.errstate(all="ignore")
def quantities_at(working: Working, token: int, batch: BatchSize | None) -> dict[str, Any]:
    """NaN and None are unknown. Adds the notes on what the aggregate was computed over."""
    values = _advantage(working, token) | _policy(working, token) | _aggregate(working, token, batch)
    if not working.mask[token]:
        working.notes["advantage"].insert(0, "The model did not write this token, so it has no advantage and no loss.")
        values |= dict.fromkeys(("G", "G_next", "delta", "A", "A_recorded", "unclipped", "clipped", "J", "O"))
    return values


def _advantage(working: Working, token: int) -> dict[str, Any]:
    episodes, estimated, parameters, row = working.episodes, working.estimated, working.parameters, working.member
    rewards, own = working.rewards, slice(row, row + 1)
    values = {
        "score": episodes.scores[row],
        "beta_r": parameters.reward_kl_coef,
        "R": rewards[row],
        "R_group": rewards[~np.isnan(rewards)],
        "n": np.count_nonzero(~np.isnan(rewards)),
        "eps": parameters.std_epsilon,
        "r_t": estimated.token_rewards[row, token],
        "gamma": parameters.gamma,
        "lam": parameters.lam,
        "G": estimated.raw[row, token],
        "G_next": working.next_return[token],
        "A_recorded": working.recorded[token],
        "A": working.advantage[token],
    }
    if episodes.reward_kl is not None:
        values["K"] = episodes.reward_kl[row, working.mask].sum()
    if episodes.values is not None and estimated.deltas is not None:
        values["V"] = episodes.values[row, token]
        values["V_next"] = following(episodes.values[own], episodes.mask[own])[0, token]
        values["delta"] = estimated.deltas[row, token]
    if estimated.normalised:
        baseline, spread, result = (table[row] for table in estimated.normalised)
        if episodes.components is None:
            values |= {"mu": baseline[0], "sigma": spread[0]}
        else:
            values |= {"R_k": episodes.components[row], "mu_k": baseline, "sigma_k": spread, "z": result}
            values["w"] = episodes.weights
    if working.advantage_from == "formula":
        values |= {"G_mean": estimated.mean, "G_variance": estimated.variance}
    elif parameters.uses_group and parameters.scale == "batch_std":  # the group's spread is not the batch's
        values |= dict.fromkeys(("sigma", "sigma_k", "z", "G"))
    return values


def _policy(working: Working, token: int) -> dict[str, Any]:
    parameters = working.parameters
    arrays = {
        "lp": working.logprob,
        "lp_old": working.old_logprob,
        "lp_ref": working.reference,
        "r": working.ratio,
        "unclipped": working.surrogate.unclipped,
        "clipped": working.surrogate.clipped,
        "dual_clip": working.surrogate.floor,
        "J": working.surrogate.objective,
        "k": working.kl,
        "O": working.objective,
    }
    return {term: array[token] for term, array in arrays.items()} | {
        "d": losses.masked_mean(working.log_ratio, working.mask)[0],
        "r_token": np.exp(working.log_ratio[token]),
        "x": working.logprob[token] - working.reference[token],
        "eps_low": parameters.clip_low,
        "eps_high": parameters.clip_high,
        "c": parameters.dual_clip,
        "k_limit": parameters.kl_limit,
        "beta": parameters.kl_coef,
    }


def _aggregate(working: Working, token: int, batch: BatchSize | None) -> dict[str, Any]:
    parameters, notes, rollout = working.parameters, working.notes["aggregate"], working.rollout
    rollouts = batch.total if batch else len(working.group)
    tokens = (batch and batch.action_tokens) or working.group_tokens
    if batch and (batch.action_tokens or parameters.aggregation != "token-mean"):
        notes.append("The batch here is the whole step. A trainer that splits it counts each mini-batch by itself.")
    else:
        notes.append(f"The batch here is only these {len(working.group)} rollouts: the step's count is not stored.")
    if parameters.aggregation == "seq-mean-token-sum-norm" and parameters.length_scale is None:
        parameters = msgspec.structs.replace(parameters, length_scale=len(working.mask))
        notes.append("The run names no constant length, so C is that of the group's longest response.")
    weight = losses.token_weights(working.mask, tokens, rollouts, parameters)[token]
    own_tokens = float(np.count_nonzero(working.mask))
    total = working.objective[working.mask].sum()
    if rollout.token_count < (rollout.length or 0) and rollout.action_mask is not None:  # the mask was cut too
        own_tokens = total = np.nan
        weight = np.nan if parameters.aggregation == "seq-mean-token-mean" else weight
    return {
        "S": total,
        "T": own_tokens,
        "N": tokens,
        "B": rollouts,
        "C": parameters.length_scale,
        "weight": weight,
        "L_token": -weight * working.objective[token] if working.mask[token] else 0.0,
        "L_rollout": -weight * total,
    }
