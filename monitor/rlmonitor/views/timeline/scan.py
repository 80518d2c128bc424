"""Reads the phases of a window as arrays, with those that are still open among them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from rlmonitor.schema.records import DRIVER
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wording import natural_order
from rlmonitor.store.phases import ROW, Rows
from rlmonitor.store.timeline import Chunk, StoredPhase, TimelineReader, Window

_BATCH_ROWS = 65_536


def lane_order(lane: str) -> tuple[bool, list[str]]:
    """The driver first, and `rank_2` before `rank_10`."""
    return lane != DRIVER, re.split(r"(\d+)", natural_order(lane))


class Phases:
    """All of a run's. An open phase ends at `now_ns`. Rows refer to `lanes` and `names` by position."""

    def __init__(self, database: Connection, attempts: Sequence[Attempt], now_ns: int) -> None:
        self.reader, self.attempts = TimelineReader(database, attempts), attempts
        self.unended = list(self.reader.unended(Window()))
        # A lane or a name is stored only once a phase of it has ended.
        lanes, names = dict(self.reader.lanes.ids), dict(self.reader.names.ids)
        self.unended_rows: Rows = np.array(
            [
                (
                    each.start_ns,
                    each.end_ns or max(now_ns, each.start_ns),
                    each.id,
                    each.parent,
                    each.process,
                    lanes.setdefault(each.lane, len(lanes)),
                    names.setdefault(each.name, len(names)),
                )
                for each in self.unended
            ],
            ROW,
        )
        self.lanes, self.names = list(lanes), list(names)
        self.running = attempts[-1].state == "running"
        self.now_ns = now_ns

    def extent(self) -> tuple[int, int] | None:
        chunks, unended = self.reader.chunks(Window()), self.unended_rows
        starts = [chunk.first_ns for chunk in chunks] + unended["start_ns"].tolist()
        ends = [chunk.last_ns for chunk in chunks] + unended["end_ns"].tolist()
        return (min(starts), max(*ends, min(starts) + 1)) if starts else None

    def seconds_by_name(self) -> Counter[str]:
        totals = [item for each in self.attempts for role in each.phase_totals.values() for item in role.items()]
        seconds: Counter[str] = Counter()
        for name, total in totals:
            seconds[name] += int(total.seconds) + 1
        return seconds

    def errors(self, chunks: Sequence[Chunk]) -> dict[tuple[int, int], str]:
        """By process and id."""
        roles = (role for each in self.attempts for role in each.phase_totals.values())
        found: dict[tuple[int, int], str] = {}
        for chunk in chunks if any(total.errors for role in roles for total in role.values()) else ():
            if failed := {each.place: each.error for each in self.reader.extras(chunk) if each.error}:
                keys = self.reader.rows(chunk)[list(failed)][["sender", "id"]].tolist()
                found.update(zip(keys, failed.values(), strict=True))
        return found

    def pieces(self, window: Window) -> Iterator["Piece"]:
        for chunk in self.reader.chunks(window):
            rows = self.reader.rows(chunk)
            is_inside = window.start_ns <= chunk.first_ns and chunk.last_ns <= window.end_ns
            yield Piece(self, chunk, rows, None if is_inside else self.reader.matching(rows, window))
        yield Piece(self, None, self.unended_rows, self.reader.matching(self.unended_rows, window))

    def batches(self, window: Window) -> Iterator[Rows]:
        """Large enough for array operations to pay, and small enough for the processor's cache. None is empty."""
        waiting: list[Rows] = []
        size = 0
        for piece in self.pieces(window):
            waiting.append(piece.rows)
            size += len(piece.rows)
            if size >= _BATCH_ROWS or (size and piece.chunk is None):
                yield join(waiting)
                waiting, size = [], 0

    def rows(self, window: Window) -> Rows:
        return join(piece.rows for piece in self.pieces(window))


class Piece:
    """Some rows of one chunk, or with no chunk, of the unended phases."""

    def __init__(self, phases: Phases, chunk: Chunk | None, rows: Rows, places: NDArray[np.intp] | None) -> None:
        self._phases, self.chunk, self._places = phases, chunk, places
        self.rows = rows if places is None else rows.take(places)

    def describe(self, chosen: NDArray[np.bool_]) -> list[StoredPhase]:
        """With their errors and attributes."""
        places = (np.flatnonzero(chosen) if self._places is None else self._places[chosen]).tolist()
        if self.chunk is None:
            return [self._phases.unended[place] for place in places]
        return self._phases.reader.describe(self.chunk, self.rows[chosen], places)


def join(parts: Iterable[Rows]) -> Rows:
    """Many times quicker than `concatenate`, which copies field by field. It holds one part at a time."""
    joined = bytearray()
    for part in parts:
        joined += part.view(np.uint8).data
    return np.frombuffer(joined, ROW)
