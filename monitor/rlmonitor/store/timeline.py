"""Reads phases by time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

import numpy as np
from msgspec import Raw, Struct, msgpack
from numpy.typing import NDArray

from rlmonitor.schema.runs import Attempt
from rlmonitor.store.names import Names
from rlmonitor.store.phases import ROW, Rows
from rlmonitor.store.senders import read_senders

NEVER_ENDED = "its process stopped before it ended"
END_OF_TIME = 2**62


class StoredPhase(Struct, kw_only=True, gc=False):
    lane: str
    name: str
    start_ns: int
    end_ns: int | None  # None while open
    error: str | None = None
    attributes: dict[str, Any] = {}
    attempt: int
    process: int  # `id` and `parent` are unique within it
    id: int
    parent: int


@dataclass(frozen=True)
class Window:
    """Selects the phases that overlap a stretch of time."""

    start_ns: int = 0
    end_ns: int = END_OF_TIME
    lane: str | None = None
    name: str | None = None


@dataclass
class Chunk:
    id: int
    attempt: int
    first_ns: int
    last_ns: int


class PackedExtra(Struct, array_like=True, gc=False):
    """An `Extra` whose attributes are left packed, which is many times quicker where few of a chunk's are wanted."""

    place: int
    error: str | None
    attributes: Raw

    def unpacked(self) -> tuple[str | None, dict[str, Any] | None]:
        return self.error, msgpack.decode(self.attributes)


_decode_extras = msgpack.Decoder(list[PackedExtra]).decode


class TimelineReader:
    def __init__(self, database: Connection, attempts: Sequence[Attempt]) -> None:
        self._database = database
        self._attempts = {attempt.attempt: attempt for attempt in attempts}
        self.lanes, self.names = Names(database, "lane"), Names(database, "phase")

    def chunks(self, window: Window) -> list[Chunk]:
        query = "SELECT id, attempt, first_ns, last_ns FROM phase_chunks WHERE last_ns >= ? AND first_ns <= ?"
        found = (Chunk(*row) for row in self._database.execute(query, (window.start_ns, window.end_ns)))
        return [chunk for chunk in found if chunk.attempt in self._attempts]

    def rows(self, chunk: Chunk) -> Rows:
        return np.frombuffer(
            self._database.execute("SELECT rows FROM phase_chunks WHERE id = ?", (chunk.id,)).fetchone()[0], ROW
        )

    def extras(self, chunk: Chunk) -> list[PackedExtra]:
        (stored,) = self._database.execute("SELECT extras FROM phase_chunks WHERE id = ?", (chunk.id,)).fetchone()
        return _decode_extras(stored)

    def matching(self, rows: Rows, window: Window) -> NDArray[np.intp]:
        chosen = (rows["end_ns"] >= window.start_ns) & (rows["start_ns"] <= window.end_ns)
        if window.lane is not None:
            chosen &= rows["lane"].astype(int) == self.lanes.ids.get(window.lane, -1)
        if window.name is not None:
            chosen &= rows["name"].astype(int) == self.names.ids.get(window.name, -1)
        return np.flatnonzero(chosen)

    def phases(self, window: Window, limit: int) -> list[StoredPhase]:
        """By start time. Past the limit it keeps the first of a window with a start, and otherwise the last to end."""
        forward = window.start_ns > 0
        unended = list(self.unended(window))
        ranks = np.empty(0, np.int64)  # lower is kept first
        candidates = []
        for chunk in sorted(self.chunks(window), key=lambda each: each.first_ns if forward else -each.last_ns):
            if len(ranks) >= limit and ranks.max() < (chunk.first_ns if forward else -chunk.last_ns):
                break
            rows = self.rows(chunk)
            places = self.matching(rows, window)
            own = rows["start_ns"][places] if forward else -rows["end_ns"][places]
            candidates.append((chunk, rows[places], places, own))
            ranks = np.concatenate([ranks, own])
            ranks = np.partition(ranks, limit - 1)[:limit] if len(ranks) > limit else ranks
        found, last_rank = unended, ranks.max(initial=-END_OF_TIME)
        for chunk, rows, places, own in candidates:
            kept = own <= last_rank
            found += self.describe(chunk, rows[kept], places[kept].tolist())
        found.sort(key=lambda each: each.start_ns if forward else -(each.end_ns or END_OF_TIME))
        return sorted(found[:limit], key=lambda each: (each.start_ns, each.id))

    def describe(self, chunk: Chunk, rows: Rows, places: Sequence[int]) -> list[StoredPhase]:
        """`places` are the positions of `rows` in their chunk."""
        if not places:
            return []
        wanted = set(places)
        extras = {each.place: each.unpacked() for each in self.extras(chunk) if each.place in wanted}
        lanes, names, phases = self.lanes.names, self.names.names, []
        for place, (start_ns, end_ns, number, parent, sender, lane, name) in zip(places, rows.tolist(), strict=True):
            error, attributes = extras.get(place, (None, None))
            phases.append(
                StoredPhase(
                    lane=lanes[lane],
                    name=names[name],
                    start_ns=start_ns,
                    end_ns=end_ns,
                    error=error,
                    attributes=attributes or {},
                    attempt=chunk.attempt,
                    process=sender,
                    id=number,
                    parent=parent,
                )
            )
        return phases

    def unended(self, window: Window) -> Iterator[StoredPhase]:
        """Phases that are open, and those that were when their process was last heard of."""
        for sender in read_senders(self._database, "busy"):
            attempt = self._attempts.get(sender.attempt)
            if attempt is None:
                continue
            is_open = sender.present and attempt.state == "running"
            for phase in sender.open_phases:
                end_ns = None if is_open else max(sender.beat_ns, phase.start_ns)
                overlaps = phase.start_ns <= window.end_ns and (end_ns is None or end_ns >= window.start_ns)
                if overlaps and window.lane in (None, phase.lane) and window.name in (None, phase.name):
                    yield StoredPhase(
                        lane=phase.lane,
                        name=phase.name,
                        start_ns=phase.start_ns,
                        end_ns=end_ns,
                        error=None if is_open else NEVER_ENDED,
                        attributes=phase.attributes or {},
                        attempt=sender.attempt,
                        process=sender.number,
                        id=phase.id,
                        parent=phase.parent,
                    )
