"""Follows one attempt's ended phases in the store, and finds the outermost phase around each.

Children end first, so a phase waits until its ancestors are known: from a heartbeat, or when they end too.
"""

from collections import OrderedDict
from itertools import count
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from rlmonitor.schema.runs import Attempt
from rlmonitor.server.otlp import RECEIVER
from rlmonitor.store.phases import ROW
from rlmonitor.store.senders import read_senders
from rlmonitor.store.timeline import Chunk, StoredPhase, TimelineReader

LOAD = 4096  # phases read at a time
WAITING = 50_000
_PATIENCE_READS = 60  # that found the end of the store
_LINKS = 200_000
_DEPTH = 1000


class Position(Struct, frozen=True, array_like=True):
    """Small chunks are merged, but their rows keep their order."""

    chunk: int = 0  # the last settled chunk that has been read
    rows: int = 0  # how many have been read after it


class Rooted(NamedTuple):
    phase: StoredPhase
    root: int


class _Waiting(NamedTuple):
    phase: StoredPhase
    read_from: Position
    read_at: int


class Tail:
    def __init__(self, position: Position) -> None:
        self._position, self._reads_to_the_end = position, 0
        self._waiting: list[_Waiting] = []
        self._parents: OrderedDict[tuple[int, int], int] = OrderedDict()  # by process and id
        self.done = False  # all that is stored has been handed out

    @property
    def resume_from(self) -> Position:
        return self._waiting[0].read_from if self._waiting else self._position

    def advance(self, database: Connection, attempt: Attempt) -> list[Rooted]:
        start = self._position
        phases, at_end = self._read(database, attempt)
        self._reads_to_the_end += at_end
        received = {each.number for each in read_senders(database, "name = ?", RECEIVER)} if phases else set()
        for phase in phases:
            if phase.process not in received:
                self._learn(phase.process, phase.id, phase.parent)
                self._waiting.append(_Waiting(phase, start, self._reads_to_the_end))
        for sender in read_senders(database, "attempt = ? AND busy", attempt.attempt) if self._waiting else ():
            for opened in sender.open_phases:
                self._learn(sender.number, opened.id, opened.parent)
        ready = self._release(no_more=at_end and attempt.state != "running")
        self.done = at_end and not self._waiting
        return ready

    def _read(self, database: Connection, attempt: Attempt) -> tuple[list[StoredPhase], bool]:
        query = "SELECT id, settled, length(rows) FROM phase_chunks WHERE id > ? AND attempt = ? ORDER BY id LIMIT 300"
        phases: list[StoredPhase] = []
        reader, passed = None, 0
        for number, settled, size in database.execute(query, (self._position.chunk, attempt.attempt)).fetchall():
            size, first = size // ROW.itemsize, self._position.rows - passed
            if first < size:
                reader, chunk = reader or TimelineReader(database, [attempt]), Chunk(number, attempt.attempt, 0, 0)
                last = min(size, first + LOAD - len(phases))
                phases += reader.describe(chunk, reader.rows(chunk)[first:last], range(first, last))
                self._position = Position(self._position.chunk, passed + last)
                if last < size:
                    break
            passed += size
            if settled:
                self._position, passed = Position(number, self._position.rows - passed), 0
        return phases, len(phases) < LOAD

    def _release(self, *, no_more: bool) -> list[Rooted]:
        ready, waiting, self._waiting = [], self._waiting, []
        for left, each in zip(count(len(waiting), -1), waiting):
            root, is_known = self._root_of(each.phase)
            if is_known or no_more or left > WAITING or self._reads_to_the_end - each.read_at > _PATIENCE_READS:
                self._learn(each.phase.process, root, 0)  # if it turns up after all, it joins this trace
                ready.append(Rooted(each.phase, root))
            else:
                self._waiting.append(each)
        return ready

    def _root_of(self, phase: StoredPhase) -> tuple[int, bool]:
        outermost, parent = phase.id, self._parents.get((phase.process, phase.id), phase.parent)
        for _ in range(_DEPTH):
            if not parent:
                break
            if (phase.process, parent) not in self._parents:
                return parent, False
            outermost, parent = parent, self._parents[phase.process, parent]
        return outermost, True

    def _learn(self, process: int, phase: int, parent: int) -> None:
        self._parents.setdefault((process, phase), parent)
        self._parents.move_to_end((process, phase))
        if len(self._parents) > _LINKS:
            self._parents.popitem(last=False)
