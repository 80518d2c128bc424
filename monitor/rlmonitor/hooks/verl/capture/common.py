"""What the batches of all of verl's trainers have in common."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from rlmonitor.rollouts.batch import Columns
from rlmonitor.rollouts.tokenizer import Tokenizer

_PER_TOKEN = {
    "token_ids": "responses",
    "action_mask": "response_mask",
    "old_logprobs": "old_log_probs",
    "rollout_logprobs": "rollout_log_probs",
    "ref_logprobs": "ref_log_prob",
    "advantages": "advantages",
    "values": "values",
}
DATASET_FIELDS = ("reward_model", "extra_info")
_tokenizers: WeakKeyDictionary[Any, Tokenizer] = WeakKeyDictionary()


def per_token_names(wanted: Sequence[str] | None) -> dict[str, str]:
    """verl's name for each of ours."""
    return {ours: theirs for ours, theirs in _PER_TOKEN.items() if wanted is None or ours in wanted}


def tokenizer_of(trainer: Any) -> Tokenizer:
    if trainer not in _tokenizers:
        _tokenizers[trainer] = Tokenizer(trainer.tokenizer)
    return _tokenizers[trainer]


def columns_of(
    trainer: Any, lengths: NDArray[Any], extras: Mapping[str, Sequence[Any]], turns: Any, **others: Any
) -> Columns:
    """`extras` is what the reward function returned beside its score."""
    numeric = {name: column for name, column in extras.items() if name != "score" and _is_numeric(column)}
    return Columns(
        rewards=numeric,  # type: ignore[arg-type]
        length=lengths,
        truncated=lengths >= trainer.config.actor_rollout_ref.rollout.response_length,
        turns=None if turns is None else np.asarray(turns) // 2,  # verl counts both sides
        **others,
    )


def is_one_answer(trainer: Any, columns: Columns) -> bool:
    """Whether every token counts in the loss, so that the masks need not be read to count them."""
    correction = trainer.config.algorithm.get("rollout_correction") or {}
    return columns.turns is not None and bool((columns.turns <= 1).all()) and not correction.get("rollout_rs")


def details(row: Mapping[str, Any], reward_model: Any, extra_info: Any, extras: Mapping[str, Any]) -> dict[str, Any]:
    """For a rollout that is kept."""
    info = {name: value for name, value in extras.items() if value is not None and not _is_number(value)}
    if isinstance(reward_model, Mapping) and reward_model.get("ground_truth") is not None:
        info["ground_truth"] = reward_model["ground_truth"]
    advantages = row["advantages"][row["action_mask"] > 0] if "advantages" in row else []
    return {
        "info": info,
        "task_id": extra_info.get("index") if isinstance(extra_info, Mapping) else None,
        "advantage": advantages[0] if len(advantages) and (advantages == advantages[0]).all() else None,
    }


def _is_numeric(column: Sequence[Any]) -> bool:
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column.ndim == 1 and column.dtype.kind in "biuf"
    return all(value is None or _is_number(value) for value in column)


def _is_number(value: object) -> bool:
    return isinstance(value, (float, Real, np.bool_))
