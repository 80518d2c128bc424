"""Writes rollouts, and turns the figures of a step's batches into its scalars."""

import struct
import time
from itertools import groupby
from sqlite3 import Connection

import msgspec
from isal import isal_zlib

from rlmonitor.rollouts.merging import merge_figures
from rlmonitor.schema.records import Steps
from rlmonitor.schema.rollouts import Figures, RolloutStep, StoredRollout
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.rollouts.chunks import settle_chunks
from rlmonitor.store.rollouts.rows import mark, to_cells, track_of

_QUIET_SECONDS = 10
_OF_TRACK = "FROM rollout_steps WHERE attempt = ? AND validation = ?"


class RolloutWriter:
    """For one attempt."""

    def __init__(self, database: Connection, attempt: Attempt) -> None:
        self._database, self._attempt = database, attempt
        waiting = database.execute("SELECT id FROM rollout_steps WHERE attempt = ? AND waiting", (attempt.attempt,))
        self._waiting = {place: time.monotonic() for (place,) in waiting}  # steps whose scalars are still to write
        self._has_new_rows = False

    def add(self, part: RolloutStep) -> None:
        run, key = self._database.execute, (self._attempt.attempt, part.validation, part.step)
        run("INSERT OR IGNORE INTO rollout_steps (attempt, validation, step) VALUES (?, ?, ?)", key)
        place, used = run(f"SELECT id, bytes {_OF_TRACK} AND step = ?", key).fetchone()
        if part.part == 0:
            self._count_batch(place, part)
        if part.rollouts:
            self._insert(place, part, used)

    def save(self) -> list[Steps]:
        """Returns the scalars of the steps that are now complete."""
        if self._has_new_rows:
            settle_chunks(self._database)
            self._has_new_rows = False
        blocks = [block for place in list(self._waiting) if (block := self._scalars_if_complete(place))]
        return sorted(blocks, key=lambda block: block.steps)

    def _count_batch(self, place: int, part: RolloutStep) -> None:
        run = self._database.execute
        if part.origin is not None:
            self._forget(place, part.origin)
        figures = part.figures and isal_zlib.compress(msgspec.msgpack.encode(part.figures))
        counts = (part.total, part.action_tokens)
        run("INSERT INTO rollout_batches VALUES (?, ?, ?, ?, ?)", (place, part.origin, *counts, figures))
        run(
            """UPDATE rollout_steps SET batches = batches + 1, total = total + ?, action_tokens = action_tokens + ?,
            live = live OR ?, waiting = 1 WHERE id = ?""",
            (*counts, part.origin is None, place),
        )
        self._waiting[place] = time.monotonic()

    def _forget(self, place: int, origin: str) -> None:
        """An imported batch replaces its earlier self, which was shorter or had no text."""
        run, same = self._database.execute, "WHERE place = ?1 AND origin = ?2"
        if run(f"DELETE FROM rollout_batches {same}", (place, origin)).rowcount:
            gone = run(f"INSERT OR IGNORE INTO replaced_rollouts SELECT id FROM rollouts {same}", (place, origin))
            run(
                """UPDATE rollout_steps SET kept = kept - ?2, (batches, total, action_tokens) = (
                    SELECT count(*), total(total), CASE count(*) WHEN count(action_tokens) THEN total(action_tokens) END
                    FROM rollout_batches WHERE place = ?1
                ) WHERE id = ?1""",
                (place, gone.rowcount),
            )

    def _insert(self, place: int, part: RolloutStep, used: int) -> None:
        """The batches of one step share its bytes. Each lists its groups with the most wanted first."""
        room = float("inf") if part.step_bytes is None else part.step_bytes - used
        share = room if part.step_bytes is None else part.step_bytes / self._before(part.validation, part.step)[0]
        rows: list[tuple[object, ...]] = []
        size, prompts = 0, dict[str, int]()
        for _, members in groupby(part.rollouts, lambda each: each.index if each.group is None else each.group):
            group = list(members)
            more = len(msgspec.msgpack.encode(group))
            if size + more <= (min(room, share) if rows else room):
                rows += [self._row(place, part, rollout, prompts) for rollout in group]
                size += more
        self._database.executemany(f"INSERT INTO rollouts VALUES (NULL{', ?' * 19})", rows)
        update = "UPDATE rollout_steps SET kept = kept + ?, bytes = bytes + ? WHERE id = ?"
        self._database.execute(update, (len(rows), size, place))
        self._has_new_rows = True

    def _row(self, place: int, part: RolloutStep, each: StoredRollout, prompts: dict[str, int]) -> tuple[object, ...]:
        """Two batches may number their groups alike, so a group is known by its name and its first prompt."""
        cells, name, prompt = to_cells(each), mark(each.group), mark(each.prompt or None)
        return (
            *(place, part.origin, len(each.prompt) + len(each.response) + len(cells[2] or b"")),
            *(track_of(self._attempt.attempt, part.validation), part.step),
            *(each.reward, each.advantage, each.length, each.model_version),
            *(mark(each.task_id), mark(each.data_source), name, prompt),
            None if each.group is None else name ^ (prompts.setdefault(each.group, prompt) << 8),
            *cells,
        )

    def _before(self, validation: bool, step: int) -> tuple[int, int]:
        """The batches and the rollouts of the step before."""
        query = f"SELECT batches, total {_OF_TRACK} AND step < ? AND batches ORDER BY step DESC LIMIT 1"
        return self._database.execute(query, (self._attempt.attempt, validation, step)).fetchone() or (1, 0)

    def _scalars_if_complete(self, place: int) -> Steps | None:
        """Detectors judge a step's first value. So where steps come in several batches, it waits for the rest."""
        run = self._database.execute
        validation, step, total = run(
            "SELECT validation, step, total FROM rollout_steps WHERE id = ?", (place,)
        ).fetchone()
        usual_batches, usual_total = self._before(validation, step)
        if (
            usual_batches > 1
            and total < usual_total
            and self._attempt.state == "running"
            and time.monotonic() - self._waiting[place] < _QUIET_SECONDS
            and not run(f"SELECT 1 {_OF_TRACK} AND step > ? + 1", (self._attempt.attempt, validation, step)).fetchone()
        ):
            return None
        del self._waiting[place]
        run("UPDATE rollout_steps SET waiting = 0 WHERE id = ?", (place,))
        stored = run("SELECT figures FROM rollout_batches WHERE place = ? AND figures NOT NULL", (place,))
        batches = [msgspec.msgpack.decode(isal_zlib.decompress(figures), type=Figures) for (figures,) in stored]
        if not (scalars := merge_figures(batches, validation)):
            return None
        values = struct.pack(f"<{len(scalars)}d", *scalars.values())
        return Steps(list(scalars), [step], [max(each.time_ns for each in batches)], values)
