"""The collector: the same class runs as a Ray actor and inside a process."""

import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from rlmonitor.collector import processes
from rlmonitor.collector.connection import ServerConnection
from rlmonitor.collector.protocol import Destination, Greeting, Note, Receipt
from rlmonitor.collector.roster import Roster
from rlmonitor.collector.spool import Spool, find_spools
from rlmonitor.collector.uploader import Uploader
from rlmonitor.collector.watch import Watch
from rlmonitor.hardware.feed import HardwareFeed, Source
from rlmonitor.hardware.sampler import Deliver, Sampler
from rlmonitor.schema.errors import ServerUnavailable
from rlmonitor.schema.records import Batch, Job, Process, ProcessReport
from rlmonitor.schema.wire import Downlink, Parcel, Priority, pack

Inspector = Callable[[Sequence[Process], bool], list[ProcessReport]]
_TIDY_SECONDS = 5


class Collector:
    def __init__(
        self,
        job: Job,
        destination: Destination,
        *,
        watched: bool = True,
        stray_key: str | None = None,
        inspect: Inspector = processes.inspect,
        sampler: Callable[[Job, float, Deliver], Source] = Sampler,
    ) -> None:
        """`stray_key` names the spools of workers that ended without learning which job they were in."""
        self._job, self._destination, self._stray_key, self._inspect = job, destination, stray_key, inspect
        self._guard = threading.RLock()
        self._roster = Roster()
        self._notes: deque[Note] = deque(maxlen=100)
        self._stack_request = 0
        self._closed = False
        self._spool: Spool | None = None
        self._tidied = -math.inf
        connection = ServerConnection(destination.url, destination.token)
        self._uploader = Uploader(connection, job, self._note)
        self._watch = Watch(connection, job, self._obey)
        self._hardware: Source | None = None
        if watched and destination.hardware.enabled:
            feed = HardwareFeed(self._uploader.clock, self._accept, lambda: not self._roster.last_call)
            self._hardware = sampler(job, destination.hardware.interval_seconds, feed.deliver)
        self._sampling = False
        self._tidy()
        self._threaded = _start(self._upload_forever, "uploader")
        if watched:
            _start(self._watch.run, "watch")

    def submit(self, greeting: Greeting, parcels: Sequence[Parcel]) -> Receipt:
        """On return the parcels are spooled or stored. If it raises, the sender still has to keep them."""
        if parcels:
            self._accept(parcels)
        with self._guard:
            if self._closed:
                raise ServerUnavailable("the run has ended")
            self._roster.hear(greeting)
            if greeting.ending_run:
                self._hurry()
            elif self._hardware is not None and not self._sampling:
                self._sampling = _start(self._hardware.run, "hardware")
            notes = [self._notes.popleft() for _ in range(len(self._notes))] if greeting.leader else []
            uploader = self._uploader
            return Receipt(
                job=self._job,
                interval=self._roster.interval(greeting),
                clock_ns=uploader.clock.now_ns() if uploader.reached or uploader.error else None,
                last_call=self._roster.last_call,
                stack_request=self._stack_request,
                notes=notes,
                senders_awaited=self._roster.awaited() if greeting.ending_run else 0,
                stored=not self._spool,
                trouble=str(uploader.error or ""),
                patience=uploader.patience(),
                spools=str(self._destination.spools),
            )

    def close(self) -> None:
        """What is still in the spool stays there, for another collector, `up` or `sync`."""
        self._uploader.close()
        self._watch.close()
        if self._hardware is not None:
            self._hardware.stop()
        with self._guard:
            self._closed = True
            if self._spool is not None:
                self._spool.close()

    def _accept(self, parcels: Sequence[Parcel]) -> None:
        try:
            with self._guard:
                if self._closed:
                    return
                self._open_spool().append(parcels)
        except OSError as error:
            self._note("spool", f"can't write to the spool ({error}), so data is kept only while the server is up")
            self._uploader.post([parcel.payload for parcel in parcels], backlog=False)
        self._uploader.wake.set()

    def _open_spool(self) -> Spool:
        if self._spool is None:
            self._spool = Spool.create(self._destination.spools, self._job.id, self._job, self._destination.spool_bytes)
        return self._spool

    def _hurry(self) -> None:
        self._uploader.hurry = True
        if time.monotonic() - self._tidied > 0.2:
            self._tidy()
        if not self._threaded and self._spool is not None:
            self._uploader.upload_next(self._spool)

    def _tidy(self) -> None:
        """Takes over what an earlier collector of the job, or a process on its way out, left in the home."""
        with self._guard, suppress(OSError):
            self._tidied = time.monotonic()
            self._roster.forget_silent()
            root = self._destination.spools
            strays = find_spools(root, self._stray_key) if self._stray_key else []
            recent = [spool for spool in strays if spool.label.created_ns > self._job.started_ns]
            for spool in find_spools(root, self._job.id) + recent:
                own = self._spool is not None and spool.folder == self._spool.folder
                if not self._closed and not own and spool.claim():
                    self._open_spool().absorb(spool)
                    self._uploader.wake.set()

    def _upload_forever(self) -> None:
        uploader = self._uploader
        while not self._closed:
            uploader.wake.clear()
            if time.monotonic() - self._tidied > _TIDY_SECONDS:
                self._tidy()
            spool = self._spool
            sent = spool is not None and uploader.upload_next(spool)
            uploader.pause(behind=sent and spool is not None and spool.is_behind())
            if not self._spool:
                uploader.wake.wait(_TIDY_SECONDS)

    def _note(self, kind: str, text: str) -> None:
        with self._guard:
            if not kind or all(note.kind != kind for note in self._notes):
                self._notes.append(Note(kind, text))

    def _obey(self, order: Downlink) -> None:
        if order.message:
            self._note("", order.message)
        self._stack_request += order.stacks
        if order.inspect:
            _start(lambda: self._report_on(order), "inspector")

    def _report_on(self, order: Downlink) -> None:
        with suppress(Exception):  # the server goes on without the evidence
            if reports := self._inspect(order.inspect, order.stacks):
                batch = Batch(sender=Process(id=f"inspector:{secrets.token_hex(8)}"), sequence=0, reports=reports)
                self._accept([pack(batch, Priority.DETAIL)])


def _start(work: Callable[[], None], name: str) -> bool:
    try:
        threading.Thread(target=work, name=f"rlmonitor-{name}", daemon=True).start()
    except RuntimeError:  # Python 3.12 starts no thread while it exits
        return False
    return True
