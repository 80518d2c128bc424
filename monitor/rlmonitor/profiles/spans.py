"""Named intervals in arrays, and the arithmetic on them. Times are nanoseconds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def ints(values: ArrayLike) -> Ints:
    return np.asarray(values, dtype=np.int64)


@dataclass(frozen=True)
class Spans:
    names: list[str]
    name_ids: Ints
    start: Ints
    end: Ints

    @staticmethod
    def of(names: Sequence[str], start: ArrayLike, end: ArrayLike) -> Spans:
        ids = {name: index for index, name in enumerate(dict.fromkeys(names))}
        return Spans(list(ids), ints([ids[name] for name in names]), ints(start), np.maximum(ints(start), ints(end)))

    @staticmethod
    def join(parts: Iterable[Spans]) -> Spans:
        ids: dict[str, int] = {}
        name_ids, start, end = [ints([])], [ints([])], [ints([])]
        for part in parts:
            name_ids.append(ints([ids.setdefault(name, len(ids)) for name in part.names])[part.name_ids])
            start.append(part.start)
            end.append(part.end)
        return Spans(list(ids), np.concatenate(name_ids), np.concatenate(start), np.concatenate(end))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints | Mask) -> Spans:
        return Spans(self.names, self.name_ids[rows], self.start[rows], self.end[rows])

    def name(self, row: int) -> str:
        return self.names[int(self.name_ids[row])]

    def named(self, test: Callable[[str], object]) -> Mask:
        return np.array([bool(test(name)) for name in self.names], dtype=bool)[self.name_ids]

    def renamed(self, rename: Callable[[str], str]) -> Spans:
        return Spans.join([Spans([rename(name) for name in self.names], self.name_ids, self.start, self.end)])

    def shifted(self, by: int) -> Spans:
        return Spans(self.names, self.name_ids, self.start + by, self.end + by)

    def in_order(self) -> Spans:
        """By start, with each span before those that it contains."""
        return self[np.lexsort((-self.end, self.start))]

    def outermost(self) -> Mask:
        """Which of the spans, being `in_order`, lie inside no other."""
        outer = np.ones(len(self), dtype=bool)
        outer[1:] = self.end[1:] > np.maximum.accumulate(self.end)[:-1]
        return outer


NO_SPANS = Spans.of([], [], [])


def extent(*parts: Spans) -> tuple[int, int] | None:
    filled = [part for part in parts if len(part)]
    if not filled:
        return None
    return min(int(part.start.min()) for part in filled), max(int(part.end.max()) for part in filled)


class Coverage:
    """The time in which at least one of some spans is open."""

    def __init__(self, *parts: Spans) -> None:
        # Starts and ends may be sorted apart: the union has a hole wherever the n-th end precedes the next start.
        start, end = np.concatenate([part.start for part in parts]), np.concatenate([part.end for part in parts])
        start.sort()
        end.sort()
        holes = np.flatnonzero(start[1:] > end[:-1])
        self.start = np.concatenate([start[:1], start[holes + 1]])
        self.end = np.concatenate([end[holes], end[-1:]])
        self._sums = np.concatenate([[0], np.cumsum(self.end - self.start)])
        self.total = int(self._sums[-1])

    def between(self, start: Ints, end: Ints) -> Ints:
        return self._before(end) - self._before(start)

    def _before(self, times: Ints) -> Ints:
        if not self.total:
            return np.zeros_like(times)
        begun = np.searchsorted(self.start, times, side="right")
        unspent = np.where(begun > 0, np.maximum(self.end[begun - 1] - times, 0), 0)
        return ints(self._sums[begun] - unspent)
