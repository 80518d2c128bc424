"""A window of phases as Chrome trace JSON, for Perfetto. Each lane is a process."""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import chain, islice
from operator import attrgetter

import msgspec
import numpy as np

from rlmonitor.profiles.writers.chrome import Event, process_events
from rlmonitor.schema.errors import TooLarge
from rlmonitor.store.timeline import StoredPhase, Window
from rlmonitor.views.timeline.lanes import matches
from rlmonitor.views.timeline.scan import Phases, lane_order

MOST_PHASES = 500_000
_EVENTS_A_PIECE = 5_000


def chrome_trace(phases: Phases, window: Window, search: str) -> Iterator[bytes]:
    """It reads the store now, and encodes as the result is iterated."""
    wanted = np.array([matches(lane, search) for lane in phases.lanes], bool)
    total = sum(int(wanted[piece.rows["lane"]].sum()) for piece in phases.pieces(window))
    if total > MOST_PHASES:
        raise TooLarge(f"that is {total:,} phases, and a trace takes {MOST_PHASES:,}: zoom in, or filter the lanes")
    by_lane: dict[str, list[StoredPhase]] = {lane: [] for lane in sorted(phases.lanes, key=lane_order)}
    for piece in phases.pieces(window):
        for phase in piece.describe(wanted[piece.rows["lane"]]):
            by_lane[phase.lane].append(phase)
    return _encoded(by_lane, phases.now_ns)


def _encoded(by_lane: dict[str, list[StoredPhase]], now_ns: int) -> Iterator[bytes]:
    origin = min((phase.start_ns for own in by_lane.values() for phase in own), default=0)
    yield b'{"baseTimeNanoseconds":%d,"traceEvents":[' % origin
    comma = b""
    for pid, (lane, own) in enumerate(by_lane.items(), 1):
        if own:
            own.sort(key=attrgetter("start_ns", "id"))
            events = chain(process_events(pid, lane), _events(own, pid, origin, now_ns))
            while some := list(islice(events, _EVENTS_A_PIECE)):
                yield comma + msgspec.json.encode(some)[1:-1]
                comma = b","
    yield b"]}"


def _events(phases: list[StoredPhase], pid: int, origin: int, now_ns: int) -> Iterator[Event]:
    for phase, end_ns, thread in _on_threads(phases, now_ns):
        notes = {"error": phase.error} if phase.error else {"open": True} if phase.end_ns is None else {}
        start, length = (phase.start_ns - origin) / 1000, (end_ns - phase.start_ns) / 1000
        yield Event("X", phase.name, pid, thread, start, length, args={**phase.attributes, **notes} or None)


def _on_threads(phases: list[StoredPhase], now_ns: int) -> Iterator[tuple[StoredPhase, int, int]]:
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
