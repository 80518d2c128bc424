"""Sends a log's rows to the server as the attempts of one run."""

import time
from collections import deque
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from rlmonitor.collector.connection import ServerConnection
from rlmonitor.collector.spool import Spool
from rlmonitor.importers.logs.attempts import Attempts
from rlmonitor.importers.logs.batches import UPLOAD_BYTES, in_batches
from rlmonitor.importers.logs.identity import Identity
from rlmonitor.importers.logs.model import Row
from rlmonitor.importers.naming import digest
from rlmonitor.schema import wire
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import NAME_CHARS
from rlmonitor.schema.records import Batch, End, Heartbeat, Job, Process, RunName, Start
from rlmonitor.settings.home import Home

# The lowest rank leads an attempt, and opens it again if it has ended. So an import never ends a followed run, and
# each follower, by counting down with the clock, takes over from whoever came before it.
_IMPORT_RANK = 2**42
_IMPORTER = Process(id="import", lane="log", leader=True, rank=_IMPORT_RANK)


class Waiting(NamedTuple):
    job: Job
    live: bool
    parcel: wire.Parcel
    is_end: bool  # goes in an upload of its own, since its fresh time would make old steps look like news


def check_run_name(run: str) -> None:
    try:
        msgspec.convert(run.encode().decode(), RunName)
    except (msgspec.ValidationError, UnicodeError):
        raise BadInput(f"--run takes project/name, in at most {NAME_CHARS} characters, not {run!r}") from None


class LogSender:
    """Rows wait in `outbox` until `flush`. They are live, and their alerts page people, only after `go_live`."""

    def __init__(self, home: Home, source: Path, run: str | None, reward_key: str) -> None:
        self.run = run or ""  # by default, named once the first rows are known
        self.attempts = 0
        self.outbox: deque[Waiting] = deque()
        self._home, self._source = home, source
        self._start = Start(alerts={"reward_key": reward_key})
        self._splitter = Attempts(reward_key)
        self._job: Job | None = None
        self._identity: Identity | None = None
        self._last_row_ns = 0
        self._live = False
        self._follower: Process | None = None  # while it leads the current attempt
        self._sequence = time.time_ns() // 1000  # above those of any earlier follower

    def add(self, rows: list[Row], *, final: bool = False) -> None:
        continued, *restarts = self._splitter.split(rows, final)
        if self._identity:
            self._identity.extend(continued)
        elif continued:
            self._open(continued)
        self._queue_rows(continued)
        for restart in restarts:
            self.end("the log's steps start again")
            self._open(restart)
            self._queue_rows(restart)

    def go_live(self) -> None:
        self._live = True

    def beat(self) -> None:
        if self._job:
            self._lead()
            self._queue_live(heartbeat=Heartbeat(time_ns=time.time_ns()))

    def end(self, reason: str, exit_code: int = 0) -> None:
        end = End(time_ns=time.time_ns(), exit_code=exit_code, reason=reason)
        if self._follower:
            self._queue_live(end=end, heartbeat=Heartbeat(time_ns=end.time_ns, leaving=True))
            self._follower = None
        elif self._job:
            end = replace(end, time_ns=self._last_row_ns or end.time_ns)
            self._queue(Batch(sender=_IMPORTER, sequence=1, end=end), live=False)

    def flush(self, connection: ServerConnection) -> int:
        """Returns how many batches the server did not have. After a failure, the rest are still in the outbox."""
        stored = 0
        while self.outbox:
            job, live, _, is_end = self.outbox[0]
            payloads, size = [], 0
            for waiting in self.outbox:
                if (waiting.job, waiting.live, waiting.is_end) != (job, live, is_end) or size > UPLOAD_BYTES:
                    break
                payloads.append(waiting.parcel.payload)
                size += len(waiting.parcel.payload)
            stored += connection.upload(job, payloads, live=live, backlog=len(payloads) < len(self.outbox)).stored
            for _ in payloads:
                self.outbox.popleft()
        return stored

    def spool(self) -> None:
        """Leaves the outbox in the home, where the server looks when it starts."""
        for job, waiting in groupby(self.outbox, key=lambda each: each.job):
            with closing(Spool.create(self._home.spools, job.id, job)) as spool:
                spool.append([each.parcel for each in waiting])
        self.outbox.clear()

    def _open(self, rows: list[Row]) -> None:
        self._identity = Identity(self._home, self._source, rows)
        self.run = self.run or f"imported/{self._identity.name}"
        started_ns = max(rows[0].time_ns or time.time_ns(), self._job.started_ns + 1 if self._job else 0)
        self._job = Job(run=self.run, id=f"log-{self._identity.id}", started_ns=started_ns)
        self.attempts += 1
        if not self._live:
            self._queue(Batch(sender=_IMPORTER, sequence=0, start=self._start), live=False)

    def _lead(self) -> None:
        if not self._follower:
            self._follower = replace(_IMPORTER, id="follower", rank=_IMPORT_RANK - time.time_ns() // 10**6)
            self._queue_live(start=self._start)

    def _queue_rows(self, rows: list[Row]) -> None:
        self._last_row_ns = rows[-1].time_ns if rows else self._last_row_ns
        for steps in in_batches(rows, time.time_ns() if self._live else 0):
            if self._live:
                self._lead()
                self._queue_live(steps=steps)
            else:
                # Numbered by content, so the server knows a repeat. Where batches overlap, equal values merge.
                sequence = int(digest(msgspec.msgpack.encode(steps)), 16)
                self._queue(Batch(sender=_IMPORTER, sequence=sequence, steps=steps), live=False)

    def _queue_live(self, **content: Any) -> None:
        assert self._follower
        self._sequence += 1
        self._queue(Batch(sender=self._follower, sequence=self._sequence, **content), live=True)

    def _queue(self, batch: Batch, *, live: bool) -> None:
        assert self._job
        self.outbox.append(Waiting(self._job, live, wire.pack(batch, wire.Priority.STEPS), batch.end is not None))
