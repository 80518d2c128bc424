"""Writes step scalars.

Rows first go into `fresh_steps` as they came, which is cheap for a trickle. Once enough have gathered they are
settled: the steps go into one frame, and each key's values into one column of it, which is cheap to read.
"""

from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from rlmonitor.schema.records import Steps
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.attempts import count_dropped
from rlmonitor.store.names import Names

KEY, INTEGER, DOUBLE = np.dtype("<u2"), np.dtype("<i8"), np.dtype("<f8")
_SETTLE_CELLS = 200_000
_SETTLE_ROWS = 2048


@dataclass
class Block:
    keys: NDArray[np.uint16]
    steps: NDArray[np.int64]
    times: NDArray[np.int64]
    cells: NDArray[np.float64]  # a row for each step
    saved: bool = True


def read_fresh(database: Connection, attempt: int) -> list[Block]:
    query = "SELECT keys, steps, times, cells FROM fresh_steps WHERE attempt = ? ORDER BY id"
    return [
        Block(
            np.frombuffer(keys, KEY),
            np.frombuffer(steps, INTEGER),
            np.frombuffer(times, INTEGER),
            np.frombuffer(cells, DOUBLE).reshape(-1, len(keys) // KEY.itemsize),
        )
        for keys, steps, times, cells in database.execute(query, (attempt,))
    ]


def row_type(frame_rows: int) -> np.dtype[np.unsignedinteger]:
    return np.dtype("<u2" if frame_rows <= 2**16 else "<u4")


class ScalarWriter:
    """For one attempt."""

    def __init__(self, database: Connection, attempt: Attempt, keys: Names) -> None:
        self._database, self._attempt, self._keys = database, attempt, keys
        self._fresh = read_fresh(database, attempt.attempt)
        self.latest = self._read_latest()  # the value last logged, by key

    def add(self, steps: Steps) -> None:
        attempt = self._attempt
        ids = [self._keys.enrol(key) for key in steps.keys]
        cells = np.frombuffer(steps.values, DOUBLE).reshape(len(steps.steps), -1)
        names = steps.keys
        if None in ids:
            count_dropped(attempt, "too_many_keys", ids.count(None) * len(cells))
            kept = [position for position, key in enumerate(ids) if key is not None]
            if not kept:
                return
            ids, names, cells = [ids[each] for each in kept], [names[each] for each in kept], cells[:, kept]
        new = [(attempt.attempt, key) for key, name in zip(ids, names, strict=True) if name not in self.latest]
        self._database.executemany("INSERT INTO attempt_keys VALUES (?, ?)", new)
        self.latest.update(zip(names, cells[-1].tolist(), strict=True))
        block = Block(
            np.array(ids, KEY), np.array(steps.steps, INTEGER), np.array(steps.times_ns, INTEGER), cells, False
        )
        self._fresh.append(block)
        low, high = int(block.steps.argmin()), int(block.steps.argmax())
        if attempt.first_step is None or steps.steps[low] < attempt.first_step:
            attempt.first_step, attempt.first_step_ns = steps.steps[low], steps.times_ns[low]
        if attempt.step is None or steps.steps[high] > attempt.step:
            attempt.step, attempt.step_ns = steps.steps[high], steps.times_ns[high]
        attempt.logged_ns = max(attempt.logged_ns, steps.times_ns[-1])
        attempt.heard_ns = max(attempt.heard_ns, steps.times_ns[-1])

    def save(self) -> None:
        fresh = self._fresh
        enough = (
            sum(each.cells.size for each in fresh) >= _SETTLE_CELLS
            or sum(len(each.steps) for each in fresh) >= _SETTLE_ROWS
        )
        if fresh and (enough or self._attempt.state != "running"):
            self._settle()
        for block in self._fresh:
            if not block.saved:
                arrays = (array.tobytes() for array in (block.keys, block.steps, block.times, block.cells))
                self._database.execute(
                    "INSERT INTO fresh_steps VALUES (NULL, ?, ?, ?, ?, ?)", (self._attempt.attempt, *arrays)
                )
                block.saved = True

    def _settle(self) -> None:
        """A column keeps repeats of a step, in the order logged: charts want the last, and detectors the first."""
        blocks, self._fresh = self._fresh, []
        steps, firsts = np.unique(np.concatenate([block.steps for block in blocks]), return_index=True)
        times = np.concatenate([block.times for block in blocks])[firsts]
        frame = self._database.execute(
            "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?)",
            (self._attempt.attempt, int(steps[0]), int(steps[-1]), steps.tobytes(), times.tobytes()),
        ).lastrowid
        every_row = np.arange(len(steps), dtype=row_type(len(steps)))
        keys = np.concatenate([np.repeat(block.keys, len(block.steps)) for block in blocks])
        order = np.argsort(keys, kind="stable")
        rows = np.concatenate(
            [np.tile(every_row[np.searchsorted(steps, block.steps)], len(block.keys)) for block in blocks]
        )[order]
        cells = np.concatenate([block.cells.T.ravel() for block in blocks])[order]
        counts = np.bincount(keys)
        dense, columns, start = every_row.tobytes(), [], 0
        for key in np.flatnonzero(counts).tolist():
            end = start + int(counts[key])
            own_rows = rows[start:end].tobytes()
            columns.append((key, frame, None if own_rows == dense else own_rows, cells[start:end].tobytes()))
            start = end
        self._database.executemany("INSERT INTO columns VALUES (?, ?, ?, ?)", columns)
        self._database.execute("DELETE FROM fresh_steps WHERE attempt = ?", (self._attempt.attempt,))

    def _read_latest(self) -> dict[str, float]:
        query = """
            SELECT known.key, (
                SELECT substr(cells, -8) FROM columns JOIN frames ON frames.id = frame
                WHERE columns.key = known.key AND frames.attempt = known.attempt ORDER BY frame DESC LIMIT 1
            ) FROM attempt_keys AS known WHERE known.attempt = ?
        """
        names = self._keys.names
        settled = self._database.execute(query, (self._attempt.attempt,))
        latest = {names[key]: float(np.frombuffer(cell, DOUBLE)[0]) for key, cell in settled if cell}
        for block in self._fresh:
            latest.update(zip([names[key] for key in block.keys.tolist()], block.cells[-1].tolist(), strict=True))
        return latest
