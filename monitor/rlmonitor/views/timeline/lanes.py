"""The lanes of a window: each phase where they are few enough, and else how many are open over time."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rlmonitor.store.timeline import Window
from rlmonitor.views.timeline.density import Density
from rlmonitor.views.timeline.fleet import Row, choose_rows
from rlmonitor.views.timeline.scan import Phases, join, lane_order

_SPANS_A_LANE = 1_500
_SPANS = 30_000
_SEARCHED_FOR_SPANS = 250_000  # phases in the window, of any lane
_OPEN_SPANS = 200  # of a lane that is summed up
_BANDS = 6  # of one row


class Span(Struct, array_like=True, gc=False):
    name: int  # a position in the view's names
    start: float  # Unix milliseconds
    end: float | None  # None while open
    process: int
    id: int
    parent: int
    error: str | None


class Band(Struct):
    name: str
    peak: float  # the most phases of this name that are open in a bin, on average
    levels: bytes  # one for each equal bin of the window, where 254 is the peak, and 255 unknown
    ratio: bool = False  # its levels are shares of time, and no counts of phases

    @classmethod
    def of_levels(cls, name: str, levels: NDArray[np.float64]) -> "Band":
        peak = max(float(levels.max()), 1e-9)
        return cls(name, peak, _quantised(levels / peak))

    @classmethod
    def of_shares(cls, name: str, shares: NDArray[np.float64]) -> "Band":
        return cls(name, 1, _quantised(shares), ratio=True)


def _quantised(shares: NDArray[np.float64]) -> bytes:
    return bytes(np.nan_to_num(np.rint(shares.clip(0, 1) * 254), nan=255).astype(np.uint8))


class Lane(Struct):
    name: str
    note: str
    fleet: bool
    spans: list[Span]
    bands: list[Band]


def matches(lane: str, search: str) -> bool:
    """Any of the words, which commas or spaces part. One that ends in a digit is not the start of a longer number."""
    words = search.lower().replace(",", " ").split()
    return not words or any(
        lane.lower().endswith(word) if word[-1].isdigit() else word in lane.lower() for word in words
    )


def lanes_in(phases: Phases, window: Window, search: str, bins: int) -> list[Lane]:
    density = Density(phases, window, bins)
    counts = density.counts.sum(axis=1)
    listed = [lane for lane, name in enumerate(phases.lanes) if matches(name, search)]
    listed.sort(key=lambda lane: lane_order(phases.lanes[lane]))
    rows = choose_rows(_steady(listed, counts), phases.lanes, density.kinds, density.seconds)
    single = [row.lanes[0] for row in rows if not row.fleet]
    detailed = _few_enough(single, counts) if counts.sum() <= _SEARCHED_FOR_SPANS else []
    spans = _spans(phases, window, detailed, single)
    fleets = _bands(density, [row for row in rows if row.fleet])
    summed = _bands(density, [row for row in rows if not row.fleet and row.lanes[0] not in detailed])
    return [
        Lane(row.title, row.note, True, [], fleets[row.lanes[0]])
        if row.fleet
        else Lane(row.title, row.note, False, spans[row.lanes[0]], summed.get(row.lanes[0], []))
        for row in rows
    ]


def _steady(listed: list[int], counts: NDArray[np.int64]) -> list[int]:
    """An idle lane keeps its place, unless most are idle, as short-lived workers' are."""
    active = [lane for lane in listed if counts[lane]]
    return listed if len(listed) <= max(2 * len(active), 16) else active


def _few_enough(lanes: Sequence[int], counts: NDArray[np.int64]) -> list[int]:
    fewest = sorted((lane for lane in lanes if counts[lane] <= _SPANS_A_LANE), key=lambda lane: counts[lane])
    return fewest[: np.searchsorted(counts[fewest].cumsum(), _SPANS, side="right")]


def _spans(phases: Phases, window: Window, detailed: list[int], single: list[int]) -> dict[int, list[Span]]:
    """Phases that never ended are kept even where the others are summed up."""
    spans: dict[int, list[Span]] = {lane: [] for lane in single}
    wanted = np.zeros(len(phases.lanes), bool)
    wanted[detailed] = True
    pieces = phases.pieces(window) if detailed else ()
    found = [(piece.chunk, piece.rows[wanted[piece.rows["lane"]]]) for piece in pieces if piece.chunk]
    errors = phases.errors([chunk for chunk, rows in found if len(rows)])
    for start, end, number, parent, process, lane, name in join([rows for _, rows in found]).tolist():
        spans[lane].append(Span(name, start / 1e6, end / 1e6, process, number, parent, errors.get((process, number))))
    for place in phases.reader.matching(phases.unended_rows, window).tolist():
        phase, (*_, lane, name) = phases.unended[place], phases.unended_rows[place].tolist()
        if lane in spans and (wanted[lane] or len(spans[lane]) < _OPEN_SPANS):
            end = phase.end_ns and phase.end_ns / 1e6
            spans[lane].append(
                Span(name, phase.start_ns / 1e6, end, phase.process, phase.id, phase.parent, phase.error)
            )
    return spans


def _bands(density: Density, rows: Sequence[Row]) -> dict[int, list[Band]]:
    """By each row's first lane."""
    band_of = np.full(density.seconds.shape, -1, np.intp)
    owners: list[tuple[int, int]] = []
    for row in rows:
        seconds = density.seconds[row.lanes].sum(axis=0)
        for kind in sorted(np.argsort(-seconds, kind="stable")[: min(_BANDS, np.count_nonzero(seconds))].tolist()):
            band_of[row.lanes, kind] = len(owners)
            owners.append((row.lanes[0], kind))
    bands: dict[int, list[Band]] = {row.lanes[0]: [] for row in rows}
    for (lane, kind), levels in zip(owners, density.levels(band_of), strict=True):
        bands[lane].append(Band.of_levels(density.kinds[kind], levels))
    return bands
