"""The rollouts of chosen steps, for an offline report."""

import re
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from msgspec import Struct

from rlmonitor.objectives.algorithms import Catalogue
from rlmonitor.schema.errors import BadInput, NotFound, TooLarge
from rlmonitor.schema.rollouts import TOKEN_FIELDS
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.rollouts.reader import Filter, RolloutReader
from rlmonitor.store.rollouts.steps import StepCounts
from rlmonitor.views.exported_objectives import cards_for_each, packed_objective
from rlmonitor.views.objectives import StoredGroup, read_group
from rlmonitor.views.rollouts import to_reply

_MOST_ROLLOUTS, _MOST_TOKENS, _MOST_CARDS = 5_000, 2_000_000, 5_000
_RANGE = re.compile(r"(\d{1,18})(?:[-–](\d{1,18}))?")


class ExportedStep(Struct):
    counts: StepCounts
    groups: list[list[dict[str, Any]]]  # as the API gives rollouts, with `packed` in place of the per-token fields


def parse_steps(text: str) -> list[tuple[int, int]]:
    """From `40,100-104`. Ranges include their ends."""
    ranges = []
    for part in re.sub(r"\s*([-–])\s*", r"\1", text).replace(",", " ").split() or [text]:
        match = _RANGE.fullmatch(part)
        if match is None or int(match[1]) > int(match[2] or match[1]):
            raise BadInput(f"steps are numbers and rising ranges, as in 40,100-104, not {part[:40]!r}")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return ranges


def exported_steps(
    database: Connection, attempts: Sequence[Attempt], steps: str, catalogue: Catalogue
) -> list[ExportedStep]:
    reader = RolloutReader(database, attempts)
    chosen = _chosen(parse_steps(steps), [each for each in reader.steps(Filter()) if each.kept])
    _require_within(sum(each.kept for each in chosen), _MOST_ROLLOUTS, "rollouts")
    groups: list[list[StoredGroup]] = [[] for _ in chosen]
    lengths: dict[int, int] = {}
    for counts, own in zip(chosen, groups, strict=True):
        for number in reader.find(Filter(step=counts.step, validation=counts.validation)).ids:
            if number not in lengths:
                own.append(read_group(database, number, catalogue, token_texts=True))
                lengths |= {each.id: each.rollout.token_count for each in own[-1].members}
                _require_within(sum(lengths.values()), _MOST_TOKENS, "tokens")
    most_cards = cards_for_each(list(lengths.values()), _MOST_CARDS)
    return [
        ExportedStep(counts, [_replies(group, most_cards) for group in own])
        for counts, own in zip(chosen, groups, strict=True)
    ]


def _chosen(ranges: list[tuple[int, int]], stored: list[StepCounts]) -> list[StepCounts]:
    for low, high in ranges:
        if not any(low <= each.step <= high for each in stored):
            nearest = min((each.step for each in stored), key=lambda step: abs(step - low), default=None)
            where = f"step {low}" if low == high else f"steps {low} to {high}"
            hint = "the run has none" if nearest is None else f"the nearest are at step {nearest}"
            raise NotFound(f"no rollouts are stored at {where}: {hint}")
    return [each for each in stored if any(low <= each.step <= high for low, high in ranges)]


def _require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLarge(f"a report holds at most {limit:,} {what}, and these steps have more: choose fewer")


def _replies(group: StoredGroup, most_cards: int) -> list[dict[str, Any]]:
    return [
        {name: value for name, value in to_reply(each, "text").items() if name not in TOKEN_FIELDS}
        | {"packed": packed_objective(group, member, most_cards)}
        for member, each in enumerate(group.members)
    ]
