"""Named intervals in arrays, and the arithmetic on them. Times are nanoseconds."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

SPANS_AT_ONCE = 1 << 19
SAMPLED_EVERY = 64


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
        ids = {sys.intern(name): index for index, name in enumerate(dict.fromkeys(names))}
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
        passes: Mask = np.array([bool(test(name)) for name in self.names], dtype=bool)
        return passes[self.name_ids]

    def renamed(self, rename: Callable[[str], str]) -> Spans:
        return Spans.join([Spans([rename(name) for name in self.names], self.name_ids, self.start, self.end)])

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


def covered_before(parts: Sequence[Spans], times: Ints) -> Ints:
    """For each of the times, how long at least one span had been open by then.

    Long captures are taken a window at a time, so that this needs little memory beside the spans themselves.
    """
    covered = np.zeros_like(times)
    bounded = [(part, *bounds) for part in parts if (bounds := extent(part))]
    if not bounded:
        return covered
    sample = np.sort(np.concatenate([part.start[::SAMPLED_EVERY] for part in parts]))
    stride = max(SPANS_AT_ONCE // SAMPLED_EVERY, 1)
    edges = [min(first for _, first, _ in bounded), *sample[stride::stride], max(last for _, _, last in bounded)]
    for low, high in pairwise(edges):
        near = [part for part, first, last in bounded if first < high and last > low]
        inside = [part[(part.start < high) & (part.end > low)] for part in near] if len(edges) > 2 else near
        if any(map(len, inside)):
            start, end = np.concatenate([part.start for part in inside]), np.concatenate([part.end for part in inside])
            covered += _union_before(start.clip(low, high), end.clip(low, high), times)
    return covered


def _union_before(start: Ints, end: Ints, times: Ints) -> Ints:
    # Starts and ends may be sorted apart: the union has a hole wherever the n-th end precedes the next start.
    start.sort()
    end.sort()
    holes = np.flatnonzero(start[1:] > end[:-1])
    start, end = np.append(start[0], start[holes + 1]), np.append(end[holes], end[-1])
    begun = np.searchsorted(start, times, side="right")
    unspent = np.where(begun > 0, np.maximum(end[begun - 1] - times, 0), 0)
    return ints(np.append(0, np.cumsum(end - start))[begun] - unspent)
