"""Finds the key that carries a log's reward."""

import difflib
import re
from collections.abc import Collection, Iterable

from rlmonitor.schema.signals import pick_keys

_REWARD = frozenset({"reward", "rewards", "rew"})
_SYNONYMS = frozenset({"score", "scores", "return", "returns"})
_MEAN = frozenset({"mean", "avg", "average"})
_FILLERS = _MEAN | {"total", "overall", "train", "training", "rollout", "episode", "ep", "env", "batch", "ppo", "grpo"}
_HINTS = re.compile("rew|score|return|acc|success|correct|value", re.IGNORECASE)
_LISTED = 8


def find_reward_key(keys: Collection[str], wanted: str | None = None) -> str | None:
    """The catalogue's choice, or else a key that can only mean the mean training reward, such as `avg_reward`."""
    if (picked := pick_keys(keys, wanted).get("reward")) or wanted is not None:
        return picked
    ranked = [(rank, key) for key in keys if (rank := _rank(key)) is not None]
    best = [key for rank, key in ranked if rank == min(ranked)[0]]
    return best[0] if len(best) == 1 else None  # of two equals, the user picks


def _rank(key: str) -> int | None:
    name = key.rpartition(" - ")[2]  # W&B's chart exports put the run's name in front
    if pick_keys([name]).get("reward"):
        return 0
    words = set(re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    nouns, is_mean = words - _FILLERS, bool(words & _MEAN)
    if nouns and nouns <= _REWARD:
        return 1 if is_mean else 2
    return 3 if nouns and nouns <= _SYNONYMS and is_mean else None


def explain_no_reward(keys: Iterable[str], wanted: str | None) -> str:
    available = list(keys)
    likely = sorted(filter(_HINTS.search, available), key=lambda key: ("rew" not in key.lower(), len(key)))
    if wanted is not None:
        likely = list(dict.fromkeys(difflib.get_close_matches(wanted, available) + likely))
    listed = likely or available
    shown = ", ".join(map(repr, listed[:_LISTED])) + (", ..." if len(listed) > _LISTED else "")
    problem = "found no reward" if wanted is None else f"found no reward key {wanted!r}"
    return f"{problem}. Name one with --reward-key. {'Likely keys' if likely else 'Its keys'}: {shown}"
