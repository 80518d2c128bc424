"""Samples one host for one launch, on threads of its own."""

import errno
import hashlib
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress

from rlmonitor.collector.presence import held_descriptors
from rlmonitor.hardware.ascend import probe_ascend
from rlmonitor.hardware.host import probe_disk_space, probe_host
from rlmonitor.hardware.probe import Context, Found, Probe, ProbeThread
from rlmonitor.schema.hardware import Reading
from rlmonitor.schema.records import Job

# Takes a reading, and the time now by the clock that stamped it.
Deliver = Callable[[Reading, int], None]
_PATIENCE_SECONDS = 2
_CLAIM_SECONDS = 1
_LARGEST = 1e18  # drivers say "no value" with all bits set


def _probe_nvidia(context: Context) -> Generator[Found, None, None]:
    from rlmonitor.hardware.nvidia import probe_nvidia  # slow to import, so on the probe's thread

    return probe_nvidia(context)


PROBES: tuple[Probe, ...] = (probe_host, probe_disk_space, _probe_nvidia, probe_ascend)


class Sampler:
    """Of several for one launch on one host, one samples. The others stand by, to take over when it ends."""

    def __init__(self, job: Job, interval: float, deliver: Deliver) -> None:
        self._job, self._interval, self._deliver = job, interval, deliver
        self._host = socket.gethostname() or "localhost"
        self._wake, self._stopped = threading.Event(), threading.Event()

    def run(self) -> None:
        with suppress(RuntimeError, OSError), socket.socket(socket.AF_UNIX) as claim:  # no threads or files to be had
            held_descriptors.add(claim.fileno())
            try:
                while not self._stopped.is_set() and not self._claim_host(claim):
                    self._stopped.wait(min(_CLAIM_SECONDS, self._interval))
                self._sample()
            finally:
                held_descriptors.discard(claim.fileno())

    def stop(self) -> None:
        """Does not wait."""
        self._stopped.set()
        self._wake.set()

    def _claim_host(self, claim: socket.socket) -> bool:
        """A name in Linux's abstract namespace is a lock that leaves no file behind. Nothing listens on it."""
        launch = f"{self._host}/{self._job.run}/{self._job.group or self._job.id}"
        try:
            claim.bind(f"\0rlmonitor-sampler-{hashlib.sha256(launch.encode()).hexdigest()[:32]}")
        except OSError as error:
            return error.errno != errno.EADDRINUSE
        return True

    def _sample(self) -> None:
        context = Context(ranked=self._job.group is not None, hurry=self._wake.set)
        probes = [] if self._stopped.is_set() else [ProbeThread(probe, context) for probe in PROBES]
        while not self._stopped.is_set():
            started = time.monotonic()
            self._deliver(self._read(probes), time.time_ns())
            if self._wake.wait(started + self._interval - time.monotonic()):
                self._wake.clear()
        for probe in probes:
            probe.stop()

    def _read(self, probes: list[ProbeThread]) -> Reading:
        reading = Reading(self._host, time.time_ns(), self._interval)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for probe in probes:
            probe.ask()
        for probe in probes:
            found = probe.answer(deadline - time.monotonic())
            reading.values |= found.host
            reading.devices += found.devices
        for values in (reading.values, *(device.values for device in reading.devices)):
            for name in [name for name, value in values.items() if not abs(value) <= _LARGEST]:
                del values[name]
        return reading
