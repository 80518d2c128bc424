"""Flattens phases, which nest and overlap, into the moments at which a lane's state changes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlmonitor.server.datasource.activities import IDLE

Integers = NDArray[np.int64]
NS_PER_MS = 1_000_000


@dataclass(frozen=True)
class Changes:
    times_ms: Integers  # rising from the window's start
    values: Integers
    sampled: bool  # there were too many, so the state was read at equal intervals


class Spans:
    """Phases within a window, as the stretches of its moments that they cover."""

    def __init__(self, starts_ns: Integers, ends_ns: Integers, window_ms: tuple[int, int], most: int) -> None:
        first, last = window_ms
        starts, ends = starts_ns // NS_PER_MS, ends_ns // NS_PER_MS
        # `unique` hashes, which is far slower than this on many times that are nearly in order.
        moments = np.sort(np.concatenate([[first], starts, ends]).clip(min=first), kind="stable")
        moments = moments[(moments <= last) & (np.diff(moments, prepend=first - 1) > 0)]
        self._sampled = len(moments) > most
        if self._sampled:  # over the busy part, which may be a sliver of the window
            moments = np.unique([first, *np.linspace(moments[1], moments[-1], most - 1).round().astype(np.int64)])
        self._moments = moments
        self._from, self._to = np.searchsorted(moments, starts), np.searchsorted(moments, ends)
        self._starts_ns, self._ends_ns = starts_ns, ends_ns

    def innermost(self, codes: Integers) -> Changes:
        """The code of the open phase that began last. Of two that began together, the shorter is inside."""
        states = np.full(len(self._moments), IDLE)
        seen = np.flatnonzero(self._from < self._to)
        seen = seen[np.lexsort((-self._ends_ns[seen], self._starts_ns[seen]))]
        for low, high, code in zip(self._from[seen].tolist(), self._to[seen].tolist(), codes[seen], strict=True):
            states[low:high] = code
        return self._changes(states)

    def open_at_once(self) -> Changes:
        size = len(self._moments) + 1
        steps = np.bincount(self._from, minlength=size) - np.bincount(self._to, minlength=size)
        return self._changes(steps.cumsum()[:-1])

    def _changes(self, states: Integers) -> Changes:
        changed = np.concatenate([[True], states[1:] != states[:-1]])
        return Changes(self._moments[changed], states[changed], self._sampled)
