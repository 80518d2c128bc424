"""Empties a job's spool into the server, and keeps trying while the server is away."""

import math
import threading
import time
from collections.abc import Callable, Sequence

from rlmonitor.collector.clock import Clock
from rlmonitor.collector.connection import ServerConnection
from rlmonitor.collector.spool import Spool
from rlmonitor.collector.upload import deliver
from rlmonitor.schema.errors import MonitorError, WrongToken
from rlmonitor.schema.records import Job

_PAUSE_SECONDS = 0.2  # between requests, so that many senders share one
_RETRY_SECONDS = 1
_FIRST_CONTACT_SECONDS = 3  # a server that has never answered is probably not there
_REPORT_AFTER_SECONDS = 10  # a restart of the server is not worth a line in the trainer's log


class Uploader:
    def __init__(self, connection: ServerConnection, job: Job, warn: Callable[[str, str], None]) -> None:
        self.clock = Clock()
        self.wake = threading.Event()
        self.error: Exception | None = None  # of the last request
        self.reached = False  # whether the server has ever answered
        self.hurry = False
        self._connection, self._job, self._warn = connection, job, warn
        self._failing_since = 0.0
        self._closed = threading.Event()

    def upload_next(self, spool: Spool) -> bool:
        """Whether there was a load, and it is now stored."""
        try:
            load = spool.take()
            if load is None:
                return False
            # After an outage, a load is old even when it is the last.
            backlog = self.error is not None or spool.is_behind()
            for reason in deliver(load.parcels, lambda each: self.post(each, backlog), self._job, spool.folder.parent):
                self._warn("refused", reason)
            spool.remove(load)
        except (MonitorError, OSError) as error:
            self._note_failure(error, spool)
            return False
        self.error = None
        return True

    def post(self, payloads: Sequence[bytes], backlog: bool = False) -> None:
        asked_ns = time.monotonic_ns()
        stored = self._connection.upload(self._job, payloads, backlog=backlog)
        self.clock.follow(stored.time_ns, asked_ns)
        self.reached = True

    def patience(self) -> float:
        """For how many seconds the present failure is worth waiting out, at the end of a run."""
        if isinstance(self.error, WrongToken):
            return 0
        return math.inf if self.reached else _FIRST_CONTACT_SECONDS

    def pause(self, behind: bool) -> None:
        """Waits for the time of the next request."""
        self._closed.wait(_RETRY_SECONDS if self.error else 0 if self.hurry or behind else _PAUSE_SECONDS)

    def close(self) -> None:
        self._closed.set()
        self.wake.set()

    def _note_failure(self, error: Exception, spool: Spool) -> None:
        if self.error is None:
            self._failing_since = time.monotonic()
        self.error = error
        if isinstance(error, WrongToken):
            self._warn("token", f"{error}. Data waits in {spool.folder.parent}.")
        elif time.monotonic() - self._failing_since > _REPORT_AFTER_SECONDS:
            self._warn("server", f"{error}. Data waits in {spool.folder.parent}, and is sent when the server is back.")
