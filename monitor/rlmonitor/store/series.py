"""Reads step scalars as series, stitched across attempts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from rlmonitor.schema.limits import STEP_MAGNITUDE
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.names import Names
from rlmonitor.store.scalars import DOUBLE, INTEGER, read_fresh, row_type

_WINDOW_CELLS = 1_000_000
_NO_AXES: NDArray[np.int64] = np.empty((2, 0), INTEGER)


@dataclass
class Series:
    steps: NDArray[np.int64]  # rising
    times_ns: NDArray[np.int64]
    values: NDArray[np.float64]

    def __getitem__(self, chosen: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Series":
        return Series(self.steps[chosen], self.times_ns[chosen], self.values[chosen])

    def __len__(self) -> int:
        return len(self.steps)


@dataclass
class Table:
    """Several series on one step axis."""

    steps: NDArray[np.int64]
    times_ns: NDArray[np.int64]
    values: NDArray[np.float64]  # a row for each step, a column for each key
    logged: NDArray[np.bool_]  # NaN is a value, so absence needs a mask

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> "Table":
        return Table(self.steps[rows], self.times_ns[rows], self.values[rows], self.logged[rows])


class SeriesReader:
    """Shows the last of `attempts`, preceded by the earlier ones' steps before its first."""

    def __init__(self, database: Connection, attempts: Sequence[Attempt]) -> None:
        self._database = database
        self._names = Names(database, "key")
        self._parts = [_AttemptReader(database, each) for each in attempts if each.first_step is not None]

    def keys(self) -> list[str]:
        """In the order that they first appeared."""
        return [self._names.names[key] for key in sorted(set().union(*(part.keys for part in self._parts)))]

    def series(
        self, key: str, low: int = -STEP_MAGNITUDE, high: int = STEP_MAGNITUDE, *, first_values: bool = False
    ) -> Series:
        """Of a step logged more than once, gives the last value, or with `first_values` the first."""
        number, pieces = self._names.ids.get(key, -1), []
        for part in reversed(self._parts):
            piece = _one_per_step(part.read(number, low, high), first_values)
            pieces.append(piece)
            # A resumed verl validates at the checkpoint's step, and trains from the next. That step's reward stands.
            boundary_open = number in part.keys and not (len(piece) and piece.steps[0] == part.first_step)
            high = min(high, part.first_step if boundary_open else part.first_step - 1)
        return _join(pieces[::-1])

    def tables(self, keys: Sequence[str], *, first_values: bool = False) -> Iterator[Table]:
        """All steps in order, in pieces of bounded size."""
        every_step = np.unique(np.concatenate([np.empty(0, INTEGER), *(part.steps() for part in self._parts)]))
        rows = max(512, _WINDOW_CELLS // max(1, len(keys)))
        for start in range(0, len(every_step), rows):
            steps = every_step[start : start + rows]
            times, values = np.zeros(len(steps), INTEGER), np.zeros((len(keys), len(steps)))
            logged = np.zeros(values.shape, bool)
            for column, key in enumerate(keys):
                series = self.series(key, int(steps[0]), int(steps[-1]), first_values=first_values)
                where = slice(None) if len(series) == len(steps) else np.searchsorted(steps, series.steps)
                times[where], values[column, where], logged[column, where] = series.times_ns, series.values, True
            table, used = Table(steps, times, values.T, logged.T), logged.any(axis=0)
            yield table if used.all() else table[np.flatnonzero(used)]


class _AttemptReader:
    def __init__(self, database: Connection, attempt: Attempt) -> None:
        self._database, self._attempt = database, attempt.attempt
        self.first_step = attempt.first_step or 0
        self._ranges: dict[tuple[int, int], tuple[int, int]] = {}
        self._last_places: list[tuple[int, bytes | None]] = []
        self._last_axes = _NO_AXES
        self.keys = {
            key for (key,) in database.execute("SELECT key FROM attempt_keys WHERE attempt = ?", (self._attempt,))
        }

    def steps(self) -> NDArray[np.int64]:
        axes = [steps for steps, _ in self._frames.values()] + [group.steps for group, _, _ in self._fresh]
        return np.concatenate([np.empty(0, INTEGER), *axes])

    def read(self, key: int, low: int, high: int) -> Series:
        """In the order logged."""
        if key not in self.keys or high < max(low, self.first_step):
            return _join([])
        pieces = [self._settled(key, low, high)]
        fresh = [
            (Series(group.steps, group.times_ns, group.values[:, columns[key]]), order)
            for group, columns, order in self._fresh
            if key in columns
        ]
        if fresh:
            pieces.append(
                _join([piece for piece, _ in fresh])[
                    np.argsort(np.concatenate([order for _, order in fresh]), kind="stable")
                ]
            )
        series = _join(pieces)
        inside = (series.steps >= low) & (series.steps <= high)
        return series if inside.all() else series[inside]

    def _settled(self, key: int, low: int, high: int) -> Series:
        """Keys that are logged together have the same steps, which are gathered once."""
        query = "SELECT frame, rows, cells FROM columns WHERE key = ? AND frame BETWEEN ? AND ? ORDER BY frame"
        stored = self._database.execute(query, (key, *self._frames_between(low, high)))
        columns = [column for column in stored if column[0] in self._frames]
        if (places := [column[:2] for column in columns]) != self._last_places:
            self._last_places = places
            self._last_axes = np.concatenate([_NO_AXES, *(self._axes(*place) for place in places)], axis=1)
        steps, times = self._last_axes
        return Series(steps, times, np.frombuffer(b"".join([cells for _, _, cells in columns]), DOUBLE))

    def _axes(self, frame: int, rows: bytes | None) -> NDArray[np.int64]:
        axes = self._frames[frame]
        return axes if rows is None else axes[:, np.frombuffer(rows, row_type(axes.shape[1]))]

    def _frames_between(self, low: int, high: int) -> tuple[int, int]:
        """The first and the last that have such steps. It remembers, since a table asks again for each key."""
        if (low, high) not in self._ranges:
            wanted = [frame for frame, (steps, _) in self._frames.items() if steps[0] <= high and steps[-1] >= low]
            self._ranges[low, high] = min(wanted, default=0), max(wanted, default=-1)
        return self._ranges[low, high]

    @cached_property
    def _frames(self) -> dict[int, NDArray[np.int64]]:
        """For each, a row of its steps and a row of their times."""
        rows = self._database.execute("SELECT id, steps, times FROM frames WHERE attempt = ?", (self._attempt,))
        return {frame: np.frombuffer(steps + times, INTEGER).reshape(2, -1) for frame, steps, times in rows}

    @cached_property
    def _fresh(self) -> list[tuple[Series, dict[int, int], NDArray[np.int64]]]:
        """For each set of keys: its rows, the column of each key, and each row's place in the order logged."""
        blocks = read_fresh(self._database, self._attempt)
        by_keys: dict[bytes, list[int]] = {}
        for place, block in enumerate(blocks):
            by_keys.setdefault(block.keys.tobytes(), []).append(place)
        return [
            (
                _join([Series(blocks[place].steps, blocks[place].times, blocks[place].cells) for place in places]),
                {key: column for column, key in enumerate(blocks[places[0]].keys.tolist())},
                np.repeat(places, [len(blocks[place].steps) for place in places]),
            )
            for places in by_keys.values()
        ]


def _join(pieces: Sequence[Series]) -> Series:
    pieces = [piece for piece in pieces if len(piece)]
    if len(pieces) < 2:
        return pieces[0] if pieces else Series(np.empty(0, INTEGER), np.empty(0, INTEGER), np.empty(0, DOUBLE))
    return Series(
        np.concatenate([piece.steps for piece in pieces]),
        np.concatenate([piece.times_ns for piece in pieces]),
        np.concatenate([piece.values for piece in pieces]),
    )


def _one_per_step(series: Series, first: bool) -> Series:
    if (series.steps[1:] > series.steps[:-1]).all():
        return series
    if first:
        return series[np.unique(series.steps, return_index=True)[1]]
    return series[len(series) - 1 - np.unique(series.steps[::-1], return_index=True)[1]]
