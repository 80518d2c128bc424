"""A step's rollouts: a column for each figure of every rollout, and text and tokens for only a few."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlmonitor.rollouts import convert
from rlmonitor.rollouts.convert import RolloutLike
from rlmonitor.rollouts.figures import Column, prefix_of
from rlmonitor.rollouts.tokenizer import Tokenizer
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import TOKEN_ARRAYS, Rollout

Fetch = Callable[[list[int], Sequence[str] | None], Iterable[RolloutLike]]
"""`fetch(rows, fields)` gives those rows in order, unpadded. `fields` are the per-token fields that are needed, and
None asks for everything. Views will do: the caller copies them. What the columns hold need not be repeated."""

_NUMERIC = ("reward", "length", "truncated", "turns", "model_version")
_LABELS = ("group", "data_source", "prompt")
_CONTENT = ("response", "messages", "tokens", "token_ids")


@dataclass(kw_only=True)
class Columns:
    """One entry for each rollout. Lists and arrays will do, and they are copied."""

    reward: Column
    group: Sequence[Any] | None = None  # hashable; None for a rollout with no group
    rewards: Mapping[str, Column] = field(default_factory=dict)
    data_source: Sequence[Any] | None = None
    length: Column | None = None
    truncated: Column | None = None
    turns: Column | None = None
    model_version: Column | None = None
    prompt: Sequence[str] | None = None  # tells apart groups of one name in a step's batches

    def __post_init__(self) -> None:
        for name in _NUMERIC:
            if (column := getattr(self, name)) is not None:
                setattr(self, name, self._checked(name, np.array(column, dtype=np.float64)))
        for name in _LABELS:
            if (column := getattr(self, name)) is not None:
                setattr(self, name, self._checked(name, column.tolist() if hasattr(column, "tolist") else [*column]))
        self.rewards = {
            name: self._checked(name, np.array(column, dtype=np.float64)) for name, column in self.rewards.items()
        }

    def _checked(self, name: str, column: Any) -> Any:
        if len(column) != len(self.reward) or getattr(column, "ndim", 1) != 1:
            raise BadInput(f"the column `{name}` must have one entry for each of the {len(self.reward)} rollouts")
        return column

    def __len__(self) -> int:
        return len(self.reward)

    @cached_property
    def group_number(self) -> NDArray[np.intp]:
        """Groups count from 0. A rollout with no group is alone in one."""
        return number_groups([None] * len(self) if self.group is None else self.group)

    def row(self, index: int) -> dict[str, Any]:
        """What the columns say of one rollout, under the names of its fields."""
        figures = {name: column[index] for name in _NUMERIC if (column := getattr(self, name)) is not None}
        row: dict[str, Any] = {name: figure for name, figure in figures.items() if not np.isnan(figure)}
        if row.pop("truncated", False):
            row["finish_reason"] = "length"
        row["rewards"] = {name: column[index] for name, column in self.rewards.items() if not np.isnan(column[index])}
        labels = {"group": self.group, "data_source": self.data_source}
        return row | {name: column[index] for name, column in labels.items() if column is not None}


def number_groups(groups: Iterable[Any]) -> NDArray[np.intp]:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(object() if name is None else name, len(numbers)) for name in groups], np.intp)


@dataclass(kw_only=True)
class RolloutBatch:
    """The item of the rollout pipeline. A step may change it in place, or return another."""

    step: int
    columns: Columns
    fetch: Fetch | None = None  # the `sample` step calls it, then lets go of it
    validation: bool = False
    tokenizer: Tokenizer | None = None
    action_tokens: int | None = None  # tokens that the model wrote, in the whole batch
    holds_lists: bool = False  # `fetch` gives per-token numbers as Python lists
    sampled_from: int | None = None  # the size of the batch, if these rollouts are already only a sample of it
    probe: list[Rollout] = field(default_factory=list)  # random rows, for figures that need tokens; never sent
    rollouts: list[Rollout] = field(default_factory=list)  # those to be stored, a group at a time
    scalars: dict[str, float] = field(default_factory=dict)  # to be logged at `step`
    step_bytes: int | None = None  # for all of the step's batches together; the `truncate` step sets it
    # The `statistics` step sets the rest, as `Figures` has them.
    weights: dict[str, int] = field(default_factory=dict)
    outcomes: bytes = b""
    success_reward: float | None = None

    @property
    def total(self) -> int:
        return max(len(self.columns), self.sampled_from or 0)

    @property
    def prefix(self) -> str:
        return prefix_of(self.validation)

    @classmethod
    def from_rollouts(
        cls, rollouts: Iterable[RolloutLike], *, step: int, validation: bool = False, tokenizer: Tokenizer | None = None
    ) -> "RolloutBatch":
        """Reads each rollout's figures, and copies no text or tokens."""
        if isinstance(rollouts, Rollout | Mapping | str):
            raise BadInput(f"expected a list of rollouts, not one {type(rollouts).__name__}")
        rows, figures = [], []
        for position, given in enumerate(rollouts):
            try:
                rows.append(convert.fields_of(given))
                figures.append(_figures(rows[-1]))
            except BadInput as error:
                raise type(error)(f"rollout {position}: {error}") from None
        components = [each.pop("rewards") for each in figures]
        names = dict.fromkeys(name for each in components for name in each)
        lists: dict[str, Any] = {name: [each[name] for each in figures] for name in (*_NUMERIC, *_LABELS)}
        lists["rewards"] = {name: [each.get(name) for each in components] for name in names}

        def fetch(wanted: list[int], fields: Sequence[str] | None) -> list[RolloutLike]:
            return [rows[row] if fields is None else {name: rows[row].get(name) for name in fields} for row in wanted]

        return cls(
            step=step,
            validation=validation,
            tokenizer=tokenizer,
            columns=Columns(**lists),
            fetch=fetch,
            holds_lists=any(isinstance(row.get(name), list) for row in rows[:1] for name in TOKEN_ARRAYS),
            action_tokens=_action_tokens(rows, lists["length"]),
        )


def _figures(fields: Mapping[str, Any]) -> dict[str, Any]:
    if all(fields.get(name) is None for name in _CONTENT):
        raise BadInput(f"it has no `response`; its keys are {', '.join(map(str, fields)) or 'none'}")
    finish_reason = convert.label(fields.get("finish_reason"))
    return {
        "reward": convert.number(fields.get("reward"), "reward"),
        "rewards": convert.named_numbers(fields.get("rewards"), "rewards"),
        "group": convert.label(fields.get("group")),
        "data_source": convert.label(fields.get("data_source")),
        "prompt": convert.last_words(fields.get("prompt")),
        "length": convert.length_of(fields, convert.token_count(fields)),
        "truncated": None if finish_reason is None else finish_reason == "length",
        "turns": convert.turns_of(fields),
        "model_version": convert.whole(fields.get("model_version"), "model_version"),
    }


def _action_tokens(rows: Sequence[Mapping[str, Any]], lengths: Sequence[int | None]) -> int | None:
    """None where counting would hold up the training thread: over long lists, huge arrays, or tensors on a device."""
    total = 0
    slow_entries = 0.0
    for row, length in zip(rows, lengths, strict=True):
        mask = row.get("action_mask")
        slow_entries += 0 if mask is None else mask.nbytes / 200 if isinstance(mask, np.ndarray) else len(mask)
        if length is None or row.get("cut") is True or slow_entries > 200_000 or not getattr(mask, "is_cpu", True):
            return None
        total += length if mask is None else _ones(mask.tolist() if hasattr(mask, "detach") else mask)
    return total


def _ones(mask: Any) -> int:
    return len(mask) - mask.count(0) if isinstance(mask, list) else int(np.count_nonzero(mask))
