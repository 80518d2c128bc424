"""Phases over time, as the moments at which each lane changes."""

import time
from collections.abc import Iterator
from sqlite3 import Connection

import numpy as np

from rlmonitor.server.datasource.activities import code_of
from rlmonitor.server.datasource.answer import MOST_POINTS, Answer
from rlmonitor.server.datasource.changes import NS_PER_MS, Spans
from rlmonitor.server.datasource.selectors import Selector
from rlmonitor.store.attempts import read_attempts
from rlmonitor.store.phases import Rows
from rlmonitor.store.timeline import Window
from rlmonitor.views.timeline.scan import Phases, lane_order

_SAMPLED = f"A lane changes more than {MOST_POINTS:,} times here, so short phases are left out. Zoom in to see them."


class Lanes:
    """One run's series: for each `lane`, or with `by_phase` for each `phase` of each lane."""

    def __init__(self, database: Connection, selector: Selector, window: Window, *, by_phase: bool) -> None:
        self._phases = Phases(database, read_attempts(database), time.time_ns())
        self._selector, self._window, self._by_phase = selector, window, by_phase

    def label_sets(self) -> list[dict[str, str]]:
        return [labels for labels, _ in self._groups()]

    def read(self, labels: dict[str, str], answer: Answer) -> None:
        window_ms = (self._window.start_ns // NS_PER_MS, self._window.end_ns // NS_PER_MS)
        codes = np.array([code_of(name) for name in self._phases.names])
        for own, rows in self._groups():
            if not answer.has_room():
                return
            spans = Spans(rows["start_ns"], rows["end_ns"], window_ms, MOST_POINTS)
            changes = spans.open_at_once() if self._by_phase else spans.innermost(codes[rows["name"]])
            answer.add(labels | own, (changes.times_ms / 1000).tolist(), changes.values)
            if changes.sampled:
                answer.warnings.add(_SAMPLED)

    def _groups(self) -> Iterator[tuple[dict[str, str], Rows]]:
        lanes, names, rows = self._phases.lanes, self._phases.names, self._phases.rows(self._window)
        wanted = np.array([self._selector.admits("lane", lane) for lane in lanes], bool)[rows["lane"]]
        groups = np.argsort(sorted(range(len(lanes)), key=lambda lane: lane_order(lanes[lane])))[rows["lane"]]
        if self._by_phase:
            wanted &= np.array([self._selector.admits("phase", name) for name in names], bool)[rows["name"]]
            groups = groups * len(names) + rows["name"]
        order = np.flatnonzero(wanted)[np.argsort(groups[wanted], kind="stable")]
        for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
            own = rows.take(members)
            labels = {"lane": lanes[own["lane"][0]]}
            yield labels | {"phase": names[own["name"][0]]} if self._by_phase else labels, own
