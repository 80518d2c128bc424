"""The catalogue of signals: what each trainer's keys mean.

Detectors, `/metrics`, dashboards and pages all read it. A signal named `reward` is exported as `rl_reward`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Unit = Literal["", "seconds", "tokens", "fraction", "tokens/s", "nats", "GiB"]
Group = Literal["reward", "policy", "length", "mismatch", "speed", "memory"]


@dataclass(frozen=True)
class Signal:
    name: str
    title: str
    group: Group
    unit: Unit
    help: str
    keys: tuple[str, ...]  # best first


def _signal(name: str, title: str, group: Group, unit: Unit, help: str, keys: str) -> tuple[str, Signal]:
    return name, Signal(name, title, group, unit, help, tuple(keys.split()))


SIGNALS = dict([
    _signal("reward", "Reward", "reward", "", "Mean reward of the step's rollouts, before any KL penalty.",
            "critic/score/mean reward critic/rewards/mean reward/mean rewards/mean reward_avg mean_reward "
            "env/all/reward/total objective/scores rollouts/reward/mean"),
    _signal("reward_std", "Reward spread", "reward", "", "Standard deviation of the rewards within a step.",
            "reward_std critic/score/std rollouts/reward/std"),
    _signal("lowest_reward", "Lowest reward", "reward", "", "Lowest reward among the step's rollouts.",
            "critic/score/min critic/rewards/min"),
    _signal("zero_variance_groups", "Groups with no signal", "reward", "fraction",
            "Share of groups whose rollouts all got the same reward, and so teach nothing.",
            "frac_reward_zero_std rollouts/groups/zero_variance"),
    _signal("all_wrong_groups", "Groups all wrong", "reward", "fraction",
            "Share of groups in which every rollout failed.",
            "rollouts/groups/all_wrong env/all/by_group/frac_all_bad"),
    _signal("all_right_groups", "Groups all right", "reward", "fraction",
            "Share of groups in which every rollout succeeded.",
            "rollouts/groups/all_right env/all/by_group/frac_all_good"),
    _signal("entropy", "Entropy", "policy", "nats", "Mean entropy of the policy over response tokens.",
            "actor/entropy actor/entropy_loss entropy entropy_avg optim/entropy policy/entropy_avg"),
    _signal("kl", "KL to reference", "policy", "nats", "Divergence of the policy from the reference model.",
            "actor/kl_loss actor/reward_kl_penalty critic/kl kl kl_loss objective/kl"),
    _signal("update_kl", "KL of the update", "policy", "nats",
            "Divergence of the updated policy from the one that the batch was scored with.", "actor/ppo_kl"),
    _signal("grad_norm", "Gradient norm", "policy", "", "Norm of the policy's gradient, before clipping.",
            "actor/grad_norm grad_norm"),
    _signal("loss", "Policy loss", "policy", "", "The policy-gradient loss.", "actor/pg_loss loss actor/loss"),
    _signal("clip_fraction", "Clipped tokens", "policy", "fraction", "Share of tokens whose ratio was clipped.",
            "actor/pg_clipfrac clip_ratio/region_mean clip_ratio"),
    _signal("learning_rate", "Learning rate", "policy", "", "The policy's learning rate.",
            "actor/lr learning_rate lr optim/lr"),
    _signal("response_length", "Response length", "length", "tokens", "Mean length of a response.",
            "response_length/mean completions/mean_length completion_length avg_response_len response_length "
            "env/all/ac_tokens_per_turn rollouts/length/mean"),
    _signal("prompt_length", "Prompt length", "length", "tokens", "Mean length of a prompt.", "prompt_length/mean"),
    _signal("truncation", "Truncated responses", "length", "fraction",
            "Share of responses cut off at the length limit.",
            "rollouts/truncated completions/clipped_ratio response_length/clip_ratio"),
    _signal("turns", "Turns", "length", "", "Mean number of turns in a rollout. verl counts those of both sides.",
            "num_turns/mean training/num_turns/mean env/all/turns_per_episode rollouts/turns/mean"),
    _signal("repetition", "Repetition", "length", "fraction",
            "Mean share of a response's token 4-grams that repeat an earlier one.", "rollouts/repetition"),
    _signal("sampler_gap", "Sampler/trainer gap", "mismatch", "",
            "Mean difference between the sampler's and the trainer's token probabilities.",
            "training/rollout_probs_diff_mean rollouts/sampler_gap"),
    _signal("staleness", "Staleness", "mismatch", "", "Mean age, in weight versions, of the step's rollouts.",
            "training/off_policy/trajectory_staleness/mean rollouts/staleness/mean"),
    _signal("step_seconds", "Step time", "speed", "seconds", "Wall time of one training step.",
            "timing_s/step perf/time_per_step step_time timing/step time/total"),
    _signal("throughput", "Throughput", "speed", "tokens/s", "Tokens a second on each device.",
            "perf/throughput tokens_per_sec"),
    _signal("mfu", "MFU", "speed", "fraction", "Share of peak arithmetic used by the policy update.",
            "perf/mfu/actor"),
    _signal("device_memory_gib", "Device memory", "memory", "GiB", "Peak device memory that the trainer reserved.",
            "actor/perf/max_memory_reserved_gb perf/max_memory_reserved_gb"),
    _signal("host_memory_gib", "Host memory", "memory", "GiB", "Host memory in use on the trainer's node.",
            "actor/perf/cpu_memory_used_gb perf/cpu_memory_used_gb"),
    _signal("device_memory_fraction", "Device memory in use", "memory", "fraction",
            "Share of memory in use on the job's fullest device.", "hardware/device_memory_fraction"),
    _signal("host_memory_fraction", "Host memory in use", "memory", "fraction",
            "Share of memory in use on the job's fullest node.", "hardware/host_memory_fraction"),
])  # fmt: skip


@dataclass(frozen=True)
class Family:
    """Keys that carry one quantity for many members: a data set, a reward function."""

    name: str
    title: str
    help: str
    pattern: str  # matches a whole key, in Python and in PromQL; its one group that matches names the member


FAMILIES = {
    family.name: family
    for family in [
        Family("validation", "Validation", "Score on held-out data.",
               r"val-core[/_](.+)|(?:val[/_])?test_score(?:[/_](.+))?|(?:train/)?eval[_/](?:(.+)_)?(?:reward|acc)"),
        Family("reward_component", "Reward components", "Mean of one reward function over the step's rollouts.",
               r"rollouts/component/(.+)/mean|(?:train/)?rewards/(.+)/mean|(?:train/)?rewards/([^/]+)"),
        Family("source_reward", "Reward by data source", "Mean reward of the step's rollouts from one data source.",
               r"rollouts/source/(.+)/reward_mean"),
        Family("source_reward_std", "Reward spread by data source",
               "Standard deviation of the rewards of the step's rollouts from one data source.",
               r"rollouts/source/(.+)/reward_std"),
    ]
}  # fmt: skip


def _spelling(key: str) -> str:
    """One form for a key as trainers, W&B (`train/` in front) and CSV headers (underscores) spell it."""
    return re.sub(r"[^a-z0-9]+", "_", key.lower().removeprefix("train/")).strip("_")


_MEANINGS = {
    _spelling(key): (signal.name, preference)
    for signal in SIGNALS.values()
    for preference, key in enumerate(signal.keys)
}


@lru_cache(maxsize=65536)
def meaning_of(key: str) -> tuple[str, int] | None:
    """The name of the signal that a key carries, and how good a source it is: 0 is best."""
    return _MEANINGS.get(_spelling(key))


@lru_cache(maxsize=65536)
def family_of(key: str) -> tuple[str, str] | None:
    """The name of the family that a key belongs to, and the member's own name, which may be empty."""
    if meaning_of(key) is None:
        for family in FAMILIES.values():
            if match := re.fullmatch(family.pattern, key):
                return family.name, match[match.lastindex] if match.lastindex else ""
    return None


def pick_keys(keys: Iterable[str], reward_key: str | None = None) -> dict[str, str]:
    """For each signal found among `keys`, by its name, the key that carries it best."""
    available = list(keys)
    ranked = sorted((meaning, key) for key in available if (meaning := meaning_of(key)))
    picked = {name: key for (name, _), key in reversed(ranked)}
    if reward_key is not None:
        picked.pop("reward", None)
        if reward_key in available:
            picked["reward"] = reward_key
    return picked
