"""Which steps of a run have rollouts, stitched across attempts as series are."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from rlmonitor.schema.limits import STEP_MAGNITUDE
from rlmonitor.schema.runs import Attempt


class StepCounts(Struct, gc=False):
    step: int
    validation: bool
    attempt: int
    total: int  # rollouts that the trainer made
    kept: int
    is_sample: bool
    action_tokens: int | None  # that the model wrote, in all of them
    imported: bool


class Stretch(NamedTuple):
    """The steps that are shown of one attempt's training, or of its validation."""

    attempt: int
    validation: bool
    low: int
    high: int


_WITHIN = "FROM rollout_steps WHERE attempt = ? AND validation = ? AND step BETWEEN ? AND ?"


def shown_stretches(database: Connection, attempts: Sequence[Attempt], validation: bool) -> list[Stretch]:
    """The last attempt, preceded by the earlier ones' steps before its first."""
    stretches, high = [], STEP_MAGNITUDE
    for attempt in reversed(attempts):
        firsts = [_first_step(database, attempt.attempt, kind) for kind in (False, True)]
        own = firsts[validation]
        if own is not None:
            stretches.append(Stretch(attempt.attempt, validation, own, high))
        starts = [step for step in (*firsts, attempt.first_step) if step is not None]
        # An imported log brings no rollouts, and must not hide those that were imported before it.
        if starts and (attempt.watched or firsts != [None, None]):
            # A resumed verl validates at the checkpoint's step, and trains from the next. That step's training stands.
            high = min(high, min(starts) if own is not None and own > min(starts) else min(starts) - 1)
    return stretches


def read_steps(database: Connection, stretches: Sequence[Stretch]) -> list[StepCounts]:
    query = f"SELECT step, max(total, kept), kept, action_tokens, live, batches {_WITHIN}"
    steps = [
        StepCounts(
            step, each.validation, each.attempt, total, kept, kept < total, tokens if batches else None, not live
        )
        for each in stretches
        for step, total, kept, tokens, live, batches in database.execute(query, each)
    ]
    return sorted(steps, key=lambda counts: (counts.step, counts.validation))


def count_rollouts(database: Connection, stretches: Sequence[Stretch]) -> tuple[int, int]:
    """How many were kept, and how many were made."""
    sums = [database.execute(f"SELECT total(kept), total(max(total, kept)) {_WITHIN}", s).fetchone() for s in stretches]
    return int(sum(kept for kept, _ in sums)), int(sum(total for _, total in sums))


def _first_step(database: Connection, attempt: int, validation: bool) -> int | None:
    query = "SELECT min(step) FROM rollout_steps WHERE attempt = ? AND validation = ?"
    first: int | None = database.execute(query, (attempt, validation)).fetchone()[0]
    return first
