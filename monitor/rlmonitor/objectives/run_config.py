"""Picks the algorithm and its parameters from a run's configuration: verl's, TRL's, or a UNIPO header."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from rlmonitor.objectives.algorithms import Algorithm, Catalogue
from rlmonitor.objectives.parameters import Parameters

_KL_NAMES = {"kl": "k1", "mse": "k2", "low_var_kl": "k3"}
_VERL_ESTIMATORS = {"gae": "ppo", "reinforce_plus_plus_baseline": "reinforce_plus_plus"}
_TRL_AGGREGATION = {
    "grpo": "seq-mean-token-mean",
    "bnpo": "token-mean",
    "dapo": "token-mean",
    "dr_grpo": "seq-mean-token-sum-norm",
}
_ACTOR = "actor_rollout_ref.actor."


class Picked(NamedTuple):
    algorithm: Algorithm  # with the run's parameters
    notes: list[str]  # where the run does something that the cards leave out


class _Choice(NamedTuple):
    name: str
    changes: dict[str, Any]
    unmodelled: list[str]


def pick_algorithm(config: Mapping[str, Any], catalogue: Catalogue) -> Picked:
    """The configuration may be nested, or flat with dotted keys."""
    flat = _flattened(config, "")
    fallback = catalogue.get("grpo")
    try:
        if "algorithm.adv_estimator" in flat:
            choice = _verl(flat)
        elif "num_generations" in flat:
            choice = _trl(flat)
        elif isinstance(flat.get("algorithm"), str):
            choice = _named(flat)
        else:
            return Picked(fallback, ["The run's configuration names no algorithm, so this is GRPO with its defaults."])
        if choice.name not in catalogue.algorithms:
            return Picked(fallback, [f"The run uses {choice.name}, which has no algorithm file, so this is GRPO."])
        algorithm = catalogue.algorithms[choice.name]
        merged = msgspec.structs.asdict(algorithm.parameters) | choice.changes
        parameters = msgspec.convert(merged, Parameters, strict=False)
    except (msgspec.ValidationError, ValueError, TypeError) as error:
        return Picked(
            fallback, [f"The run's configuration can't be used ({error}), so this is GRPO with its defaults."]
        )
    notes = [f"The run also uses {feature}, which the cards leave out." for feature in choice.unmodelled]
    return Picked(msgspec.structs.replace(algorithm, parameters=parameters), notes)


def _flattened(config: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in config.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            flat[f"{prefix}{name}"] = value
    return flat


def _renamed(flat: Mapping[str, Any], **sources: str) -> dict[str, Any]:
    return {parameter: flat[key] for parameter, key in sources.items() if key in flat}


def _kl_name(name: Any) -> str:
    plain = str(name).removesuffix("+")  # that changes only the gradient
    return _KL_NAMES.get(plain, plain)


def _verl(flat: dict[str, Any]) -> _Choice:
    actor = {key.removeprefix(_ACTOR): value for key, value in flat.items() if key.startswith(_ACTOR)}
    estimator = str(flat["algorithm.adv_estimator"]).removesuffix("_vectorized")
    mode = actor.get("policy_loss.loss_mode", "vanilla")
    reinforce = mode == "gpg" or (
        mode == "bypass_mode" and flat.get("algorithm.rollout_correction.loss_type") == "reinforce"
    )
    divides = flat.get("algorithm.norm_adv_by_std_in_grpo", True)
    clip = actor.get("clip_ratio", 0.2)
    changes = _renamed(flat, gamma="algorithm.gamma", lam="algorithm.lam") | {
        "loss": "reinforce" if reinforce else "clip",
        "ratio": "sequence" if mode == "gspo" else "token",
        "clip_low": actor.get("clip_ratio_low", clip),
        "clip_high": actor.get("clip_ratio_high", clip),
        "dual_clip": None if mode == "gspo" else actor.get("clip_ratio_c", 3.0),
        "kl_coef": actor.get("kl_loss_coef", 0.001) if actor.get("use_kl_loss") else 0,
        "kl_estimator": _kl_name(actor.get("kl_loss_type", "k3")),
        "aggregation": actor.get("loss_agg_mode", "token-mean"),
        "length_scale": actor.get("loss_scale_factor", flat.get("data.max_response_length")),
    }
    if flat.get("algorithm.use_kl_in_reward"):
        changes["reward_kl_coef"] = flat.get("algorithm.kl_ctrl.kl_coef", 0.001)
        changes["reward_kl_estimator"] = _kl_name(flat.get("algorithm.kl_penalty", "k1"))
    if estimator in ("grpo", "gdpo"):
        changes["scale"] = "group_std" if divides else "none"
    if estimator == "gdpo":
        names = flat.get("algorithm.gdpo_reward_keys", [])
        changes["weights"] = dict(zip(names, flat.get("algorithm.gdpo_reward_weights", [1] * len(names)), strict=True))
    if estimator == "reinforce_plus_plus_baseline":
        changes |= {"baseline": "group_mean", "scale": "none"}
    features = {
        f"the policy loss {mode}": mode not in ("vanilla", "gspo", "gpg", "bypass_mode"),
        "importance weights for the sampler's gap": flat.get("algorithm.rollout_correction.rollout_is"),
        "rejection sampling": flat.get("algorithm.rollout_correction.rollout_rs"),
        "score centering": flat.get("algorithm.rollout_correction.score_centering"),
        "an adaptive KL weight": "reward_kl_coef" in changes and flat.get("algorithm.kl_ctrl.type") == "adaptive",
    }
    name = _grpo_variant(changes) if estimator == "grpo" else _VERL_ESTIMATORS.get(estimator, estimator)
    return _Choice(name, changes, [feature for feature, used in features.items() if used])


def _grpo_variant(changes: Mapping[str, Any]) -> str:
    if changes["ratio"] == "sequence":
        return "gspo"
    if changes["scale"] == "none":
        return "dr_grpo"
    return "dapo" if float(changes["clip_high"]) > float(changes["clip_low"]) else "grpo"


def _trl(flat: dict[str, Any]) -> _Choice:
    epsilon, beta = flat.get("epsilon", 0.2), flat.get("beta", 0)
    changes = {
        "clip_low": epsilon,
        "clip_high": flat.get("epsilon_high", epsilon),
        "dual_clip": None,
        "std_epsilon": 1e-4,
    }
    if "normalize_advantages" in flat:  # only RLOOConfig has it
        changes |= {"reward_kl_coef": beta, "whiten": "rollouts" if flat["normalize_advantages"] else "none"}
        changes |= {"ratio": "sequence", "aggregation": "seq-mean-token-mean"}
        return _Choice("rloo", changes, ["the product of the tokens' ratios, in place of their geometric mean"])
    loss = str(flat.get("loss_type", "dapo"))
    scales = {"none": "none", "false": "none", "batch": "batch_std"}
    changes |= {
        "scale": scales.get(str(flat.get("scale_rewards", "group")).lower(), "group_std"),
        "ratio": flat.get("importance_sampling_level", "token"),
        "kl_coef": beta,
        "kl_limit": None,
        "kl_times_ratio": flat.get("use_bias_correction_kl", False),
        "aggregation": _TRL_AGGREGATION.get(loss, "token-mean"),
        "length_scale": flat.get("max_completion_length"),
    }
    features = {
        f"the loss {loss}": loss not in _TRL_AGGREGATION,
        "an upper bound on the ratio (delta)": flat.get("delta"),
        "a mask on tokens of low entropy": flat.get("top_entropy_quantile", 1) != 1,
        "a mask on off-policy responses": flat.get("off_policy_mask_threshold"),
        "importance weights for the sampler's gap": flat.get("use_vllm")
        and flat.get("vllm_importance_sampling_correction"),
    }
    name = _grpo_variant(changes)
    if flat.get("multi_objective_aggregation") == "normalize_then_sum":
        name, names = "gdpo", flat.get("reward_func_names", [])
        changes |= {
            "scale": "group_std",
            "whiten": "rollouts",
            "weights": dict(zip(names, flat.get("reward_weights", []), strict=False)),
        }
        features["weights on its reward functions"] = flat.get("reward_weights") and not names
    return _Choice(name, changes, [feature for feature, used in features.items() if used])


def _named(flat: dict[str, Any]) -> _Choice:
    """`config={"algorithm": "dapo"}`, or a UNIPO header, which adds `hparams`."""
    name = re.sub(r"[^a-z0-9_-]+", "_", flat["algorithm"].strip().lower().replace("++", "_plus_plus"))
    changes = _renamed(flat, kl_coef="hparams.init_kl_coef", gamma="hparams.reward_discount")
    changes |= _renamed(flat, gamma="hparams.gamma", lam="hparams.gae_lambda", kl_coef="hparams.kl_coef")
    if "hparams.kl_estimator" in flat:
        changes["kl_estimator"] = _kl_name(flat["hparams.kl_estimator"])
    if (clip := flat.get("hparams.clip_eps")) is not None:
        changes["clip_low"], changes["clip_high"] = clip if isinstance(clip, list) else (clip, clip)
    return _Choice({"drgrpo": "dr_grpo"}.get(name, name), changes, [])
