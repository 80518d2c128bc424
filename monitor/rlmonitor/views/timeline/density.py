"""Sums up phases that are too many to draw one by one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlmonitor.store.timeline import Window
from rlmonitor.views.timeline.scan import Phases

OTHER = "(other phases)"
_KINDS = 64  # phase names that are told apart


@dataclass
class _Edges:
    """Moments at which phases open or close."""

    cells: NDArray[np.int32]  # lane and kind, as one number
    times: NDArray[np.floating[Any]]  # in bins
    opened: NDArray[np.int32]  # how many, which is negative where they close

    @classmethod
    def of(cls, cells: NDArray[np.int32], times: NDArray[np.float32], sign: int) -> "_Edges":
        """A cell's edges within one bin count as that many at their mean, so a long run takes no more memory."""
        whole = np.floor(times)
        first, last, width = int(whole.min()), int(whole.max()), int(cells.max()) + 1
        if 2 * width * (last - first + 1) > len(cells):
            return cls(cells, times, np.broadcast_to(np.int32(sign), len(cells)))
        places = (whole - first).astype(np.intp) * width + cells
        counts = np.bincount(places)
        used = np.flatnonzero(counts)
        means = np.bincount(places, times)[used] / counts[used]
        return cls((used % width).astype(np.int32), means, sign * counts[used].astype(np.int32))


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
        self._edges: list[_Edges] = []
        length = window.end_ns - window.start_ns
        for rows in phases.batches(window):
            starts, ends = np.maximum(rows["start_ns"] - window.start_ns, 0), rows["end_ns"] - window.start_ns
            np.minimum(ends, length, out=ends)
            cells = rows["lane"] * np.int32(shape[1]) + kind_of.take(rows["name"])
            self.seconds += np.bincount(cells, ends - starts, self.seconds.size).reshape(shape) * 1e-9
            self.counts += np.bincount(cells, minlength=self.counts.size).reshape(shape)
            scale = np.float32(bins / length)
            for sign, times in (1, starts), (-1, ends):
                self._edges.append(_Edges.of(cells, times.astype(np.float32) * scale, sign))

    def levels(self, band_of: NDArray[np.intp]) -> NDArray[np.float64]:
        """How many phases are open on average, by band and bin. `band_of` is shaped like `seconds`: -1 is none."""
        bands, width = int(band_of.max(initial=-1)) + 1, self._bins + 2
        offsets = np.where(band_of < 0, -1, band_of * width).ravel()
        changes = np.zeros(bands * width)
        for edges in self._edges if bands else ():
            offset, times, opened = offsets.take(edges.cells), edges.times, edges.opened
            if offset.min() < 0:
                kept = np.flatnonzero(offset >= 0)
                offset, times, opened = offset.take(kept), times.take(kept), opened.take(kept)
            whole = np.floor(times)
            # An edge inside a bin counts there for the rest of the bin, and in full from the next.
            place = offset + whole.astype(np.intp)
            late = np.bincount(place, (times - whole) * opened, len(changes))
            changes += np.bincount(place, opened, len(changes)) - late
            changes[1:] += late[:-1]
        return changes.reshape(bands, width).cumsum(axis=1)[:, : self._bins].clip(0)
