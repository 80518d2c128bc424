"""Sums up phases that are too many to draw one by one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlmonitor.store.phases import Rows
from rlmonitor.store.timeline import Window
from rlmonitor.views.timeline.scan import Phases, join

OTHER = "(other phases)"
_KINDS = 64  # phase names that are told apart
_BATCH_ROWS = 65_536


@dataclass
class _Batch:
    cells: NDArray[np.int32]  # lane and kind, as one number
    starts: NDArray[np.float32]  # in bins
    ends: NDArray[np.float32]


class Density:
    """`seconds` and `counts` have a row for each lane, and a column for each of `kinds`."""

    def __init__(self, phases: Phases, window: Window, bins: int) -> None:
        self._bins = bins
        weights, open_names = phases.seconds_by_name(), {each.name for each in phases.unended}
        ranked = sorted(phases.names, key=lambda name: (name not in open_names, -weights[name]))
        self.kinds = ranked[:_KINDS] + [OTHER] * (len(ranked) > _KINDS)
        places = {name: place for place, name in enumerate(ranked[:_KINDS])}
        kind_of = np.array([places.get(name, _KINDS) for name in phases.names], np.int32)
        shape = len(phases.lanes), len(self.kinds)
        self.seconds, self.counts = np.zeros(shape), np.zeros(shape, np.int64)
        self._batches: list[_Batch] = []
        length = window.end_ns - window.start_ns
        for rows in _gathered(phases, window):
            starts, ends = np.maximum(rows["start_ns"] - window.start_ns, 0), rows["end_ns"] - window.start_ns
            np.minimum(ends, length, out=ends)
            cells = rows["lane"] * np.int32(shape[1]) + kind_of.take(rows["name"])
            self.seconds += np.bincount(cells, ends - starts, self.seconds.size).reshape(shape) * 1e-9
            self.counts += np.bincount(cells, minlength=self.counts.size).reshape(shape)
            scale = np.float32(bins / length)
            self._batches.append(_Batch(cells, starts.astype(np.float32) * scale, ends.astype(np.float32) * scale))

    def levels(self, band_of: NDArray[np.intp]) -> NDArray[np.float64]:
        """How many phases are open on average, by band and bin. `band_of` is shaped like `seconds`: -1 is none."""
        bands, width = int(band_of.max(initial=-1)) + 1, self._bins + 2
        offsets = np.where(band_of < 0, -1, band_of * width).ravel()
        changes = np.zeros(bands * width)
        for batch in self._batches if bands else ():
            offset, edges = offsets.take(batch.cells), (batch.starts, batch.ends)
            if offset.min(initial=0) < 0:
                kept = np.flatnonzero(offset >= 0)
                offset, edges = offset.take(kept), (batch.starts.take(kept), batch.ends.take(kept))
            for sign, edge in zip((1, -1), edges, strict=True):
                whole = np.floor(edge)
                # An edge inside a bin counts there for the rest of the bin, and in full from the next.
                place = offset + whole.astype(np.intp)
                late = np.bincount(place, edge - whole, len(changes))
                changes += sign * (np.bincount(place, minlength=len(changes)) - late)
                changes[1:] += sign * late[:-1]
        return changes.reshape(bands, width).cumsum(axis=1)[:, : self._bins].clip(0)


def _gathered(phases: Phases, window: Window) -> Iterator[Rows]:
    waiting: list[Rows] = []
    size = 0
    for piece in phases.pieces(window):
        waiting.append(piece.rows)
        size += len(piece.rows)
        if size >= _BATCH_ROWS or piece.chunk is None:
            yield join(waiting)
            waiting, size = [], 0
