"""Encoded batches that no collector has taken yet: in memory, and past its limit on disk."""

import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from rlmonitor.client import guard
from rlmonitor.collector.spool import Load, Spool, find_spools
from rlmonitor.schema import limits
from rlmonitor.schema.records import Job
from rlmonitor.schema.wire import Parcel, Priority

_LOAD_BYTES = 4 * limits.MIB
_PARCEL_OVERHEAD_BYTES = 150


class Outbox:
    def __init__(self, spools: Path, spool_bytes: float) -> None:
        self.job: Job | None = None  # until it is known, nothing overflows to disk
        self.spools = spools
        self._spool_bytes = spool_bytes
        self._guard = threading.RLock()
        self._memory: deque[Parcel] = deque()
        self._bytes = 0
        self._overflow: Spool | None = None  # always older than what is in memory

    def __bool__(self) -> bool:
        return bool(self._memory or self._overflow)

    def add(self, parcel: Parcel) -> None:
        with self._guard:
            self._memory.append(parcel)
            self._bytes += _size(parcel)
            if self._bytes > limits.OUTBOX_BYTES and not (self.job and self._spill(self.job.id)):
                self._shed()

    def take(self) -> Load:
        """The oldest parcels. They stay until `remove`."""
        with self._guard:
            if self._overflow and (load := self._overflow.take()):
                return load
            return self._oldest_in_memory()

    def remove(self, load: Load) -> None:
        with self._guard:
            if load.segments and self._overflow is not None:
                self._overflow.remove(load)
            sent = set(map(id, load.parcels))
            while self._memory and id(self._memory[0]) in sent:
                self._bytes -= _size(self._memory.popleft())

    def reclaim(self, key: str) -> None:
        """Takes over the spools that nobody holds under a key, to hand them to the actor."""
        with self._guard, suppress(OSError):
            for spool in find_spools(self.spools, key):
                if spool.claim():
                    self._open_overflow(self.job.id if self.job else key).absorb(spool)

    def abandon(self, key: str | None) -> bool:
        """Leaves all but mere heartbeats on disk, for the job's collector, `up` or `sync`. False if that failed."""
        with self._guard:
            matters = any(each.records or each.priority == Priority.LIFECYCLE for each in self._memory)
            kept = key is None or not matters or self._spill(key)
            if self._overflow is not None:
                self._overflow.close()
                self._overflow = None
            return kept

    def _oldest_in_memory(self) -> Load:
        load, size = Load([], []), 0
        for parcel in self._memory:
            size += len(parcel.payload)
            if load.parcels and size > _LOAD_BYTES:
                break
            load.parcels.append(parcel)
        return load

    def _open_overflow(self, key: str) -> Spool:
        if self._overflow is None:
            self._overflow = Spool.create(self.spools, key, self.job, self._spool_bytes)
        return self._overflow

    def _spill(self, key: str) -> bool:
        try:
            while self._memory:
                load = self._oldest_in_memory()
                self._open_overflow(key).append(load.parcels)
                self.remove(load)
        except OSError:
            return False
        return True

    def _shed(self) -> None:
        """Drops the oldest parcels of the least important kind, down to three quarters of the limit."""
        for priority in (Priority.DETAIL, Priority.STEPS):
            kept: deque[Parcel] = deque()
            for parcel in self._memory:
                if parcel.priority == priority and self._bytes > limits.OUTBOX_BYTES * 3 // 4:
                    self._bytes -= _size(parcel)
                    if parcel.records:
                        guard.drop(
                            "outbox_full", "records pile up faster than the collector takes them", parcel.records
                        )
                else:
                    kept.append(parcel)
            self._memory = kept
            if self._bytes <= limits.OUTBOX_BYTES:
                return


def _size(parcel: Parcel) -> int:
    return len(parcel.payload) + _PARCEL_OVERHEAD_BYTES
