"""Writes ended phases, as chunks of fixed-width rows. Small chunks are merged as they gather."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rlmonitor.schema.records import Phase
from rlmonitor.schema.runs import Attempt, PhaseTotal, role_of
from rlmonitor.store.attempts import count_dropped
from rlmonitor.store.names import Names

ROW = np.dtype(
    [
        ("start_ns", "<i8"),
        ("end_ns", "<i8"),
        ("id", "<i8"),
        ("parent", "<i8"),
        ("sender", "<u4"),
        ("lane", "<u2"),
        ("name", "<u2"),
    ]
)
Rows = NDArray[np.void]
# Few phases have more than a row holds: for those, the row's place in its chunk, the error and the attributes.
Extra = tuple[int, str | None, dict[str, Any] | None]
decode_extras = msgspec.msgpack.Decoder(list[Extra]).decode

_CHUNK_ROWS = 8192
_MERGE_CHUNKS = 256
_ROLES = 32


class PhaseWriter:
    """For one attempt."""

    def __init__(self, database: Connection, attempt: Attempt, lanes: Names, names: Names) -> None:
        self._database, self._attempt, self._lanes, self._names = database, attempt, lanes, names
        self._kinds: dict[tuple[str, str], tuple[int, int, PhaseTotal]] = {}
        self._rows: list[tuple[int, ...]] = []
        self._extras: list[Extra] = []
        query = "SELECT id, length(rows) FROM phase_chunks WHERE attempt = ? AND NOT settled"
        self._small = {chunk: size // ROW.itemsize for chunk, size in database.execute(query, (attempt.attempt,))}

    def add(self, sender: int, phases: Sequence[Phase]) -> None:
        rows, kinds = self._rows, self._kinds
        for phase in phases:
            kind = kinds.get((phase.lane, phase.name)) or self._enrol(phase)
            if kind is None:
                continue
            lane, name, total = kind
            end_ns = phase.end_ns or 0
            total.seconds += (end_ns - phase.start_ns) * 1e-9
            total.count += 1
            if phase.error or phase.attributes:
                total.errors += bool(phase.error)
                self._extras.append((len(rows), phase.error, phase.attributes))
            rows.append((phase.start_ns, end_ns, phase.id, phase.parent, sender, lane, name))

    def save(self) -> None:
        rows, extras = np.array(self._rows, ROW), self._extras
        self._rows, self._extras = [], []
        ended = self._attempt.state != "running" and len(self._small) > 1
        if ended or len(rows) + sum(self._small.values()) >= _CHUNK_ROWS or len(self._small) >= _MERGE_CHUNKS:
            self._merge(rows, extras)
        elif len(rows):
            self._small[self._insert(rows, extras, settled=False)] = len(rows)

    def _enrol(self, phase: Phase) -> tuple[int, int, PhaseTotal] | None:
        lane, name = self._lanes.enrol(phase.lane), self._names.enrol(phase.name)
        if lane is None or name is None:
            count_dropped(self._attempt, "too_many_lanes" if lane is None else "too_many_phase_names", 1)
            return None
        totals, role = self._attempt.phase_totals, role_of(phase.lane)
        total = totals.setdefault(role if role in totals or len(totals) < _ROLES else "other", {}).setdefault(
            phase.name, PhaseTotal()
        )
        if len(self._kinds) > 100_000:
            self._kinds.clear()
        self._kinds[phase.lane, phase.name] = lane, name, total
        return lane, name, total

    def _merge(self, new_rows: Rows, new_extras: list[Extra]) -> None:
        parts = []
        for chunk in self._small:
            rows, extras = self._database.execute(
                "SELECT rows, extras FROM phase_chunks WHERE id = ?", (chunk,)
            ).fetchone()
            parts.append((np.frombuffer(rows, ROW), decode_extras(extras)))
            self._database.execute("DELETE FROM phase_chunks WHERE id = ?", (chunk,))
        self._small = {}
        parts.append((new_rows, new_extras))
        merged, offset = [], 0
        for part, extras in parts:
            merged += [(offset + place, error, attributes) for place, error, attributes in extras]
            offset += len(part)
        self._insert(np.concatenate([part for part, _ in parts]), merged, settled=True)

    def _insert(self, rows: Rows, extras: list[Extra], *, settled: bool) -> int:
        span = int(rows["start_ns"].min()), int(rows["end_ns"].max())
        record = (self._attempt.attempt, *span, settled, rows.tobytes(), msgspec.msgpack.encode(extras))
        return self._database.execute("INSERT INTO phase_chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", record).lastrowid or 0
