"""Reads a run's rollouts: filtered and sorted, or one with its group."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from sqlite3 import Connection
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlmonitor.rollouts.convert import label
from rlmonitor.rollouts.packing import unpack_rollout
from rlmonitor.schema.errors import BadInput, NotFound
from rlmonitor.schema.limits import STEP_MAGNITUDE, TEXT_CHARS
from rlmonitor.schema.rollouts import Rollout
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.rollouts.chunks import read_column, rule_out
from rlmonitor.store.rollouts.rows import TEXT, from_cells, mark, track_of
from rlmonitor.store.rollouts.search import Ids, holding, in_order, lowest
from rlmonitor.store.rollouts.steps import StepCounts, Stretch, count_rollouts, read_steps, shown_stretches

SortKey = Literal["step", "reward", "advantage", "length", "model_version"]
_ROW_COST = 1000  # fetching a row takes as long as searching this many characters
_COUNTING_COST = 60_000_000
_ESTIMATED_FROM = 500


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Ranges include their ends."""

    step: int | None = None
    step_min: int | None = None
    step_max: int | None = None
    validation: bool | None = None
    reward_min: float | None = None
    reward_max: float | None = None
    version_min: int | None = None
    version_max: int | None = None
    task_id: str | None = None
    data_source: str | None = None
    group: str | None = None
    prompt: str | None = None  # the whole of it
    prompt_id: int | None = None
    q: str = ""  # anywhere in the prompt, the response or the messages


class Found(NamedTuple):
    ids: list[int]
    total: int
    total_is_exact: bool = True


class Located(NamedTuple):
    id: int
    attempt: int
    validation: bool
    step: int
    prompt_id: int
    rollout: Rollout


class RolloutReader:
    """Shows the last of `attempts`, preceded by the earlier ones' steps before its first."""

    def __init__(self, database: Connection, attempts: Sequence[Attempt]) -> None:
        self._database = database
        self._shown = [each for kind in (False, True) for each in shown_stretches(database, attempts, kind)]
        self._column = cache(partial(read_column, database))

    def steps(self, wanted: Filter) -> list[StepCounts]:
        """Only the filter's steps and `validation` count, here and in `kept_and_made`."""
        return read_steps(self._database, self._stretches(wanted))

    def kept_and_made(self, wanted: Filter) -> tuple[int, int]:
        return count_rollouts(self._database, self._stretches(wanted))

    def step_of(self, located: Located) -> StepCounts:
        return read_steps(self._database, [Stretch(located.attempt, located.validation, located.step, located.step)])[0]

    def find(
        self,
        wanted: Filter,
        page: slice = slice(0, None),
        *,
        sort: SortKey = "step",
        descending: bool = False,
        exact: bool = False,
    ) -> Found:
        """Without `exact`, a text that very many rollouts have gets an estimated total. The page is always exact."""
        if "\0" in wanted.q or len(wanted.q) > TEXT_CHARS:
            raise BadInput(f"`q` takes at most {TEXT_CHARS} characters, and no NUL")
        text, chosen = wanted.q.casefold(), self._matching(wanted)
        if text:
            rule_out(self._database, chosen, text)
        ids = np.flatnonzero(chosen) + 1
        is_common = bool(text) and not exact and page.stop is not None and self._cost(chosen) > _COUNTING_COST
        if text and not is_common:
            ids = holding(self._database, ids, text)
        keys = self._column(sort)[ids - 1] * (-1.0 if descending else 1.0)
        keys[np.isnan(keys)] = np.inf
        if not is_common:
            taken = lowest(keys, len(ids) if page.stop is None else page.stop) & ~lowest(keys, page.start)
            return Found(ids[taken][np.argsort(keys[taken], kind="stable")].tolist(), len(ids))
        found: list[int] = []
        for piece in in_order(ids, keys, 2 * page.stop):
            found += holding(self._database, piece, text).tolist()
            chosen[piece - 1] = False
            if len(found) >= page.stop:
                break
        rest = np.flatnonzero(chosen) + 1
        return Found(found[page], len(found) + self._estimate(rest, text), len(rest) <= _ESTIMATED_FROM)

    def read(self, ids: Iterable[int], *, tokens: bool = True, token_texts: bool = True) -> Iterator[Located]:
        """Of the per-token fields, the texts take far the longest to unpack."""
        query = f"SELECT track, step, prompt_id, {TEXT}, record, {'per_token' if tokens else 'NULL'} FROM rollouts"
        for number in ids:
            row = self._database.execute(f"{query} WHERE id = ? AND length(record)", (number,)).fetchone()
            if row is None:
                raise NotFound(f"the run has no rollout {number}")
            track, step, prompt_id, *cells = row
            rollout = unpack_rollout(from_cells(*cells, token_texts=token_texts))
            yield Located(number, track // 2, bool(track % 2), step, prompt_id, rollout)

    def group_of(self, number: int) -> list[int]:
        """The ids of the stored rollouts of its group, with its own."""
        query = """
            SELECT other.id FROM rollouts AS own JOIN rollouts AS other USING (place, group_id)
            WHERE own.id = ? AND other.id NOT IN replaced_rollouts ORDER BY other.id
        """
        members = [member for (member,) in self._database.execute(query, (number,))]
        return members if number in members else [number]

    def _stretches(self, wanted: Filter) -> list[Stretch]:
        low = max(step for step in (wanted.step, wanted.step_min, -STEP_MAGNITUDE) if step is not None)
        high = min(step for step in (wanted.step, wanted.step_max, STEP_MAGNITUDE) if step is not None)
        return [
            each._replace(low=max(low, each.low), high=min(high, each.high))
            for each in self._shown
            if wanted.validation in (None, each.validation) and max(low, each.low) <= min(high, each.high)
        ]

    def _matching(self, wanted: Filter) -> NDArray[np.bool_]:
        column = self._column
        steps, chosen = column("step"), np.zeros(len(column("step")), np.bool_)
        for attempt, validation, low, high in self._stretches(wanted):
            chosen |= (column("track") == track_of(attempt, validation)) & (steps >= low) & (steps <= high)
        chosen[[number - 1 for (number,) in self._database.execute("SELECT id FROM replaced_rollouts")]] = False
        names = {"task_id": wanted.task_id, "data_source": wanted.data_source, "group_name": wanted.group}
        conditions: list[tuple[str, np.ufunc, float | None]] = [
            ("reward", np.greater_equal, wanted.reward_min),
            ("reward", np.less_equal, wanted.reward_max),
            ("model_version", np.greater_equal, wanted.version_min),
            ("model_version", np.less_equal, wanted.version_max),
            ("prompt_id", np.equal, wanted.prompt_id),
            ("prompt_id", np.equal, mark(wanted.prompt) if wanted.prompt else None),
            *((name, np.equal, mark(label(value))) for name, value in names.items() if value),
        ]
        for name, compare, bound in conditions:
            if bound is not None:
                chosen &= compare(column(name), float(max(-sys.float_info.max, min(bound, sys.float_info.max))))
        return chosen

    def _cost(self, chosen: NDArray[np.bool_]) -> int:
        return int(self._column("chars")[chosen].sum() + _ROW_COST * np.count_nonzero(chosen))

    def _estimate(self, ids: Ids, text: str) -> int:
        sample = np.random.default_rng(0).choice(ids, min(len(ids), _ESTIMATED_FROM), replace=False)
        return round(len(ids) * len(holding(self._database, sample, text)) / max(1, len(sample)))
