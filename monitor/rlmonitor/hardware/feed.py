"""Hands readings to a collector, as batches of a sender that has no heartbeat and so is no process of the job."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Protocol

from rlmonitor.collector.clock import Clock
from rlmonitor.schema.errors import MonitorError
from rlmonitor.schema.hardware import Reading
from rlmonitor.schema.records import Batch, Process
from rlmonitor.schema.wire import Parcel, Priority, pack


class Source(Protocol):
    def run(self) -> None: ...

    def stop(self) -> None: ...


class HardwareFeed:
    def __init__(self, clock: Clock, accept: Callable[[Sequence[Parcel]], None], wanted: Callable[[], bool]) -> None:
        """Readings are not `wanted` once the run is ending: `finish` would wait for them."""
        self._clock, self._accept, self._wanted = clock, accept, wanted
        self._sender, self._sequence = Process(id=f"hardware:{secrets.token_hex(8)}"), count()

    def deliver(self, reading: Reading, their_now_ns: int) -> None:
        if self._wanted():
            reading.time_ns += self._clock.now_ns() - their_now_ns  # onto the clock that the phases follow
            batch = Batch(sender=self._sender, sequence=next(self._sequence), readings=[reading])
            with suppress(MonitorError):  # neither the spool nor the server took it
                self._accept([pack(batch, Priority.READINGS)])
