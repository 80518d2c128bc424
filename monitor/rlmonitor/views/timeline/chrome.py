"""A window of phases as Chrome trace JSON, for Perfetto. Each lane is a process."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import groupby

import msgspec
import numpy as np

from rlmonitor.profiles.writers.chrome import Event, process_events
from rlmonitor.schema.errors import TooLarge
from rlmonitor.store.timeline import StoredPhase, Window
from rlmonitor.views.timeline.lanes import matches
from rlmonitor.views.timeline.scan import Phases, lane_order

MOST_PHASES = 500_000


def chrome_trace(phases: Phases, window: Window, search: str) -> bytes:
    wanted = np.array([matches(lane, search) for lane in phases.lanes], bool)
    total = sum(int(wanted[piece.rows["lane"]].sum()) for piece in phases.pieces(window))
    if total > MOST_PHASES:
        raise TooLarge(f"that is {total:,} phases, and a trace takes {MOST_PHASES:,}: zoom in, or filter the lanes")
    by_lane = {lane: place for place, lane in enumerate(sorted(phases.lanes, key=lane_order), 1)}
    found = [phase for piece in phases.pieces(window) for phase in piece.describe(wanted[piece.rows["lane"]])]
    found.sort(key=lambda phase: (by_lane[phase.lane], phase.start_ns, phase.id))
    origin = min((phase.start_ns for phase in found), default=0)
    events = []
    for lane, own in groupby(found, key=lambda phase: phase.lane):
        pid = by_lane[lane]
        events += process_events(pid, lane)
        for phase, end_ns, thread in _on_threads(own, phases.now_ns):
            notes = {"error": phase.error} if phase.error else {"open": True} if phase.end_ns is None else {}
            start, length = (phase.start_ns - origin) / 1000, (end_ns - phase.start_ns) / 1000
            events.append(
                Event("X", phase.name, pid, thread, start, length, args={**phase.attributes, **notes} or None)
            )
    return msgspec.json.encode({"baseTimeNanoseconds": origin, "traceEvents": events})


def _on_threads(phases: Iterator[StoredPhase], now_ns: int) -> Iterator[tuple[StoredPhase, int, int]]:
    """Viewers nest whatever overlaps on a thread, so only a phase's own children may share its thread."""
    placed: dict[tuple[int, int], tuple[int, int, int]] = {}  # thread, end, and the end of its latest child
    busy: list[tuple[int, int]] = []
    free: list[int] = []
    for phase in phases:
        end_ns = phase.end_ns or max(now_ns, phase.start_ns)
        thread, outer_end, taken_until = placed.get((phase.process, phase.parent), (0, -1, 0))
        if taken_until <= phase.start_ns and end_ns <= outer_end:
            placed[phase.process, phase.parent] = thread, outer_end, end_ns
        else:
            while busy and busy[0][0] <= phase.start_ns:
                heappush(free, heappop(busy)[1])
            thread = heappop(free) if free else len(busy) + 1
            heappush(busy, (end_ns, thread))
        placed[phase.process, phase.id] = thread, end_ns, 0
        yield phase, end_ns, thread
