"""Phases over time, as the moments at which each lane changes."""

import time
from collections import defaultdict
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
from rlmonitor.views.timeline.scan import Phases, join, lane_order

_SAMPLED = f"A lane changes more than {MOST_POINTS:,} times here, so short phases are left out. Zoom in to see them."


class Lanes:
    """One run's series: for each `lane`, or with `by_phase` for each `phase` of each lane."""

    def __init__(self, database: Connection, selector: Selector, window: Window, *, by_phase: bool) -> None:
        self._phases = Phases(database, read_attempts(database), time.time_ns())
        self._selector, self._window, self._by_phase = selector, window, by_phase
        self._lanes = sorted(self._phases.lanes, key=lane_order)

    def label_sets(self) -> list[dict[str, str]]:
        found = {group for group, _ in self._parts()}
        return [self._labels(group) for group in sorted(found)]

    def read(self, labels: dict[str, str], answer: Answer) -> None:
        window_ms = (self._window.start_ns // NS_PER_MS, self._window.end_ns // NS_PER_MS)
        codes = np.array([code_of(name) for name in self._phases.names])
        parts = defaultdict(list)
        for group, rows in self._parts():
            parts[group].append(rows)
        for group in sorted(parts):
            if not answer.has_room():
                return
            rows = join(parts.pop(group))
            spans = Spans(rows["start_ns"], rows["end_ns"], window_ms, MOST_POINTS)
            changes = spans.open_at_once() if self._by_phase else spans.innermost(codes[rows["name"]])
            answer.add(labels | self._labels(group), (changes.times_ms / 1000).tolist(), changes.values)
            if changes.sampled:
                answer.warnings.add(_SAMPLED)

    def _labels(self, group: int) -> dict[str, str]:
        if not self._by_phase:
            return {"lane": self._lanes[group]}
        lane, name = divmod(group, len(self._phases.names))
        return {"lane": self._lanes[lane], "phase": self._phases.names[name]}

    def _parts(self) -> Iterator[tuple[int, Rows]]:
        """The wanted phases, a few at a time, with the place of their series."""
        lanes, names = self._phases.lanes, self._phases.names
        places = {lane: place for place, lane in enumerate(self._lanes)}
        of_lane = np.array([places[lane] if self._selector.admits("lane", lane) else -1 for lane in lanes])
        is_named = np.array([self._selector.admits("phase", name) for name in names])
        for rows in self._phases.batches(self._window):
            groups = of_lane[rows["lane"]]
            if self._by_phase:
                groups = np.where(is_named[rows["name"]], groups * len(names) + rows["name"], -1)
            order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
            for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
                yield int(groups[members[0]]), rows.take(members)
