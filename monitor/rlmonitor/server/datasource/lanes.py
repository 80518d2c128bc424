"""Phases over time, as the moments at which each lane changes."""

import re
import time
from collections.abc import Iterator
from sqlite3 import Connection

import numpy as np

from rlmonitor.schema.records import DRIVER
from rlmonitor.server.datasource.activities import code_of
from rlmonitor.server.datasource.answer import MOST_POINTS, Answer
from rlmonitor.server.datasource.changes import NS_PER_MS, Integers, Spans
from rlmonitor.server.datasource.selectors import Selector
from rlmonitor.store.attempts import read_attempts
from rlmonitor.store.timeline import TimelineReader, Window

_START, _END, _LANE, _NAME = range(4)  # the rows of a table of phases, which has a column for each phase
_SAMPLED = f"A lane changes more than {MOST_POINTS:,} times here, so short phases are left out. Zoom in to see them."


class Lanes:
    """One run's series: for each `lane`, or with `by_phase` for each `phase` of each lane."""

    def __init__(self, database: Connection, selector: Selector, window: Window, *, by_phase: bool) -> None:
        self._reader = TimelineReader(database, read_attempts(database))
        self._selector, self._window, self._by_phase = selector, window, by_phase
        # A name is stored when a phase first ends, and a hung phase never does.
        self._unended = list(self._reader.unended(window))
        self._lanes = list(dict.fromkeys([*self._reader.lanes.names, *(each.lane for each in self._unended)]))
        self._names = list(dict.fromkeys([*self._reader.names.names, *(each.name for each in self._unended)]))

    def label_sets(self) -> list[dict[str, str]]:
        return [labels for labels, _ in self._groups()]

    def read(self, labels: dict[str, str], answer: Answer) -> None:
        window_ms = (self._window.start_ns // NS_PER_MS, self._window.end_ns // NS_PER_MS)
        codes = np.array([code_of(name) for name in self._names])
        for own, phases in self._groups():
            if not answer.has_room():
                return
            spans = Spans(phases[_START], phases[_END], window_ms, MOST_POINTS)
            changes = spans.open_at_once() if self._by_phase else spans.innermost(codes[phases[_NAME]])
            answer.add(labels | own, (changes.times_ms / 1000).tolist(), changes.values)
            if changes.sampled:
                answer.warnings.add(_SAMPLED)

    def _groups(self) -> Iterator[tuple[dict[str, str], Integers]]:
        """The driver first, and `rank_2` before `rank_10`."""
        phases = np.concatenate([np.empty((4, 0), np.int64), *self._pieces()], axis=1)
        places = np.argsort(sorted(range(len(self._lanes)), key=lambda lane: _lane_order(self._lanes[lane])))
        groups = places[phases[_LANE]] * len(self._names) + phases[_NAME] * self._by_phase
        order = np.argsort(groups, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
            labels = {"lane": self._lanes[phases[_LANE, members[0]]]}
            if self._by_phase:
                labels["phase"] = self._names[phases[_NAME, members[0]]]
            yield labels, phases[:, members]

    def _pieces(self) -> Iterator[Integers]:
        lanes = np.array([self._selector.admits("lane", lane) for lane in self._lanes], bool)
        names = np.array([not self._by_phase or self._selector.admits("phase", name) for name in self._names], bool)
        for chunk in self._reader.chunks(self._window):
            rows = self._reader.rows(chunk)
            kept = self._reader.matching(rows, self._window)
            kept = kept[lanes[rows["lane"][kept]] & names[rows["name"][kept]]]
            yield np.array([rows[column][kept] for column in ("start_ns", "end_ns", "lane", "name")], np.int64)
        lane_ids, name_ids = ({name: place for place, name in enumerate(each)} for each in (self._lanes, self._names))
        now_ns = time.time_ns()
        unended = [
            (each.start_ns, each.end_ns or max(now_ns, each.start_ns), lane_ids[each.lane], name_ids[each.name])
            for each in self._unended
        ]
        table = np.array(unended, np.int64).reshape(-1, 4).T
        yield table[:, lanes[table[_LANE]] & names[table[_NAME]]]


def _lane_order(lane: str) -> tuple[bool, str]:
    return lane != DRIVER, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), lane)
