"""All runs of a home. The HTTP routes are a thin layer over this."""

import difflib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection

import msgspec

from rlmonitor.schema.errors import BadInput, Conflict, MonitorError, NotFound, StoreError, TooLarge
from rlmonitor.schema.limits import NAME_CHARS
from rlmonitor.schema.records import Batch
from rlmonitor.schema.runs import RunSummary
from rlmonitor.schema.wire import Stored, Upload, decode_upload, part_upload
from rlmonitor.schema.wording import printable
from rlmonitor.server.alert_desk import AlertDesk
from rlmonitor.server.open_run import OpenRun
from rlmonitor.server.traffic import Traffic
from rlmonitor.server.watchers import Watchers
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store import database
from rlmonitor.store.notes import SUMMARY, read_note

log = logging.getLogger("rlmonitor")
_PAUSE_SECONDS = 10  # a longer gap between ticks means that the server itself stood still
_COMPLAINT_SECONDS = 60
_OPEN_ENDED_RUNS = 100  # each holds three files open


@dataclass
class Run:
    path: Path
    summary: RunSummary
    lock: threading.RLock = field(default_factory=threading.RLock)
    open: OpenRun | None = None
    size: int = 0  # in bytes, once measured


class Monitor:
    def __init__(self, home: Home, settings: Settings) -> None:
        self.home, self.settings = home, settings
        self.watchers = Watchers()
        self.wake = threading.Event()  # a tick is due early
        self._ticked = self._next_complaint = time.monotonic()
        home.create(home.runs)
        self.desk, self.traffic = AlertDesk(home, settings), Traffic()
        found = (_read_run(path) for path in sorted(home.runs.glob(f"*{database.SUFFIX}")))
        self._runs = {run.summary.run: run for run in found if run is not None}
        self._reopen_lingering()

    def summaries(self) -> list[RunSummary]:
        """Newest first."""
        stored = (run.summary for run in list(self._runs.values()) if run.summary.attempts or run.summary.unreadable)
        return sorted(stored, key=lambda summary: -summary.started_ns)

    def summary(self, name: str) -> RunSummary:
        return self._find(name).summary

    def open_runs(self) -> list[OpenRun]:
        """Those that are running, or have ended within `linger_seconds`."""
        return [opened for run in list(self._runs.values()) if (opened := run.open) is not None and opened.newest]

    @contextmanager
    def read(self, name: str) -> Iterator[Connection]:
        with database.snapshot(self._find(name).path) as snapshot:
            yield snapshot

    @contextmanager
    def write(self, name: str) -> Iterator[OpenRun]:
        """Holds the run's lock. Changes go inside `OpenRun.change`."""
        with self._opened(name, self._find(name)) as opened:
            yield opened

    def store_bytes(self) -> int:
        for run in (runs := list(self._runs.values())):
            if run.open or not run.size:
                run.size = database.size_of(run.path)
        return sum(run.size for run in runs)

    def ingest(self, body: bytes) -> Stored:
        try:
            with self.traffic.request(len(body)):
                stored = self._store_body(body)
        except StoreError as error:
            self.complain(f"Can't store what jobs send, so it waits in their spools: {error}")
            raise
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            if isinstance(error, MonitorError):
                raise
            # It would fail each time that it was sent, and hold up all that is behind it in the spool.
            log.exception("A batch could not be stored")
            raise BadInput(f"the upload can't be stored: {type(error).__name__}: {error}") from error
        self.traffic.count(stored)
        return stored

    def store(self, upload: Upload, batches: Sequence[Batch]) -> Stored:
        name = upload.job.run
        while True:
            run = self._runs.setdefault(name, Run(database.path_of(self.home.runs, name), RunSummary(run=name)))
            with run.lock:
                if self._runs.get(name) is not run:  # it was removed while we waited
                    continue
                with self._opened(name, run) as opened:
                    new = opened.ingest(upload, batches)
            return Stored(stored=new, repeated=len(batches) - new, time_ns=time.time_ns())

    def remove(self, name: str, *, force: bool) -> None:
        run = self._find(name)
        with run.lock:
            if run.summary.state == "running" and not force:
                raise Conflict(f"{name} is still running, and would come back: stop it first, or force the removal")
            self._close(run)
            database.delete(run.path)
            self._runs.pop(name, None)
        for silence in self.desk.silences.of(name):
            self.desk.silences.lift(name, silence.alert)

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._ticked > _PAUSE_SECONDS:
            for opened in self.open_runs():
                opened.resume_listening(now)
        self._ticked = now
        ended = sorted((each.touched for each in self.open_runs() if each.summary.state != "running"), reverse=True)
        keep_after = max([now - self.settings.linger_seconds, *ended[_OPEN_ENDED_RUNS:][:1]])
        for name, run in list(self._runs.items()):
            if (run.open or _needs_attention(run.summary)) and run.lock.acquire(timeout=0.2):
                try:
                    self._tick_run(name, run, keep_after)
                except MonitorError as error:
                    self.complain(f"Can't watch over {name}: {error}")
                finally:
                    run.lock.release()

    def complain(self, text: str) -> None:
        """Trouble with a disk lasts, and is met many times a second."""
        if time.monotonic() >= self._next_complaint:
            self._next_complaint = time.monotonic() + _COMPLAINT_SECONDS
            log.error("%s", printable(text))

    def close(self) -> None:
        for run in list(self._runs.values()):
            with run.lock:
                self._close(run)

    def _store_body(self, body: bytes) -> Stored:
        """An importer adds batches until it is past a usual load, so its last can double the upload."""
        try:
            return self.store(*decode_upload(body))
        except TooLarge:
            if not (parts := part_upload(body)):
                raise
        first, last = (self.store(*decode_upload(each)) for each in parts)
        return Stored(stored=first.stored + last.stored, repeated=first.repeated + last.repeated, time_ns=last.time_ns)

    def _reopen_lingering(self) -> None:
        """A run that ended just before a restart may not have been scraped yet."""
        for summary in sorted(self.summaries(), key=lambda each: -each.heard_ns)[:_OPEN_ENDED_RUNS]:
            age = (time.time_ns() - summary.heard_ns) * 1e-9
            if age < self.settings.linger_seconds:
                with suppress(StoreError), self.write(summary.run) as opened:
                    opened.touched -= age

    def _tick_run(self, name: str, run: Run, keep_after: float) -> None:
        if self._runs.get(name) is not run:
            return
        with self._opened(name, run) as opened:
            opened.tick(time.monotonic())
            opened.announce(self.desk.tell)
        if run.summary.state != "running" and opened.touched <= keep_after:
            self._close(run)

    def _find(self, name: str) -> Run:
        run = self._runs.get(name)
        if run is None or not (run.summary.attempts or run.summary.unreadable):
            name = name[:NAME_CHARS]
            near = difflib.get_close_matches(name, list(self._runs), n=1)
            raise NotFound(
                f"there is no run {name!r}" + (f". Did you mean {near[0]!r}?" if near and near[0] != name else "")
            )
        return run

    @contextmanager
    def _opened(self, name: str, run: Run) -> Iterator[OpenRun]:
        with run.lock:
            try:
                run.open = opened = run.open or OpenRun(name, run.path, self.settings, self.watchers)
                yield opened
            except BaseException:
                if run.open is not None and run.open.writer.spoiled:
                    self._close(run)
                raise
            run.summary = opened.summary
            if run.summary.unannounced:
                self.wake.set()

    def _close(self, run: Run) -> None:
        opened, run.open, run.size = run.open, None, 0
        if opened is not None:
            opened.writer.close()


def _needs_attention(summary: RunSummary) -> bool:
    return bool(summary.attempts) and (summary.state == "running" or summary.unannounced)


def _read_run(path: Path) -> Run | None:
    try:
        with database.snapshot(path) as snapshot:
            is_empty = snapshot.execute("SELECT 1 FROM sqlite_master").fetchone() is None
            summary = None if is_empty else read_note(snapshot, SUMMARY, RunSummary)
    except (StoreError, msgspec.DecodeError) as error:
        log.warning("Can't read a run: %s", error)
        return Run(
            path, RunSummary(run=f"unreadable/{path.stem}", state="lost", unreadable=str(error), reason=str(error))
        )
    return Run(path, summary) if summary else None
