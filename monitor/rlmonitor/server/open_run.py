"""A run that is being written to, or was lately: its file, its detectors and its alerts."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from rlmonitor.alerts.budget import Budget
from rlmonitor.alerts.ledger import Ledger
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.records import Batch
from rlmonitor.schema.runs import Attempt, RunSummary
from rlmonitor.schema.signals import pick_keys
from rlmonitor.schema.wire import Upload
from rlmonitor.server.judging import Judging
from rlmonitor.server.summary import summarise
from rlmonitor.server.watchers import Watchers
from rlmonitor.settings.model import Settings
from rlmonitor.store.alerts import read_alerts, write_alert
from rlmonitor.store.database import translating_errors
from rlmonitor.store.downsample import trend
from rlmonitor.store.notes import SUMMARY, read_note, write_note
from rlmonitor.store.series import SeriesReader
from rlmonitor.store.writer import AttemptWriter, RunWriter

log = logging.getLogger("rlmonitor")
_TREND_POINTS = 48
_TREND_SECONDS = 5


class OpenRun:
    """Changed only under its run's lock. Scrapes read it without, and copy what they loop over."""

    def __init__(self, name: str, path: Path, settings: Settings, watchers: Watchers) -> None:
        self.name = name
        self.writer = RunWriter(path)
        self.touched = time.monotonic()
        self.signal_keys: dict[str, str] = {}
        self.newest: tuple[Attempt, AttemptWriter] | None = None
        self._settings, self._watchers, self._budget = settings.alerts, watchers, Budget(settings.store)
        self._judging: dict[int, Judging] = {}
        self._picked_from = (0, 0)
        self._trend_due: float | None = None
        self._trend_made = 0.0
        with translating_errors(path):
            self.summary = read_note(self.writer.database, SUMMARY, RunSummary) or RunSummary(run=name)
            self.ledger = Ledger(name, read_alerts(self.writer.database))
            self._refresh_newest()

    def ingest(self, upload: Upload, batches: Sequence[Batch]) -> int:
        """Returns how many batches were new."""
        with self.change():
            attempt = self.writer.attempts.of(upload.job, live=upload.live)
            before = copy(attempt)
            taken = self.writer.write(attempt, upload, batches)
            if any(batch.start for _, batch in taken):
                self._judging.pop(attempt.attempt, None)  # it may bring settings
            with self._detectors_contained():
                self.judging_of(attempt).take(upload, taken, before)
            notify = upload.live and self.judging_of(attempt).settings.notify
            if self._budget.enforce(self.writer.database, attempt, self.ledger, notify=notify):
                self.writer.attempts.save(attempt)
            self._close_superseded()
            if self._trend_due is None and any(batch.steps for _, batch in taken):
                self._trend_due = self._trend_made + _TREND_SECONDS
        if taken:
            self.touched = time.monotonic()
        return len(taken)

    def tick(self, now: float) -> None:
        attempt = self.newest[0] if self.newest else None
        if attempt is None:
            return
        verdict = None
        if attempt.state == "running":
            with translating_errors(self.writer.path), self._detectors_contained():
                verdict = self.judging_of(attempt).tick(now)
        trend_is_due = self._trend_due is not None and now >= self._trend_due
        if self.ledger.changed or trend_is_due or (verdict and (verdict.gone or verdict.lost)):
            with self.change():
                for sender in verdict.gone if verdict else ():
                    sender.present = False
                    self.writer.senders.save(sender)
                self.writer.save(attempt)
            if verdict and verdict.lost:
                self.touched = now

    def announce(self, tell: Callable[[Alert], None]) -> None:
        """After a crash in between, an alert is told again, so listeners that must not repeat keep a record."""
        if self.summary.unannounced:
            with self.change():
                for alert in read_alerts(self.writer.database, only_unannounced=True):
                    tell(alert)
                    write_alert(self.writer.database, alert, announced=True)
                self.summary.unannounced = False

    def resume_listening(self, now: float) -> None:
        """The server itself has stood still, so the silence until now says nothing about the job."""
        for judging in list(self._judging.values()):
            judging.hangs.contact.since, judging.hangs.grace = now, True

    def judging_of(self, attempt: Attempt) -> Judging:
        if attempt.attempt not in self._judging:
            self._judging[attempt.attempt] = Judging(
                self.name, attempt, self.writer, self.ledger, self._settings, self._watchers
            )
        return self._judging[attempt.attempt]

    @contextmanager
    def change(self) -> Iterator[None]:
        """A transaction that also saves the alerts and the summary, so that all three always agree."""
        with self.writer.transaction():
            yield
            summary = self._summarise()
            summary.unannounced = self.summary.unannounced or bool(self.ledger.changed)
            for alert in self.ledger.changed.values():
                write_alert(self.writer.database, alert, announced=False)
            self.ledger.changed.clear()
            write_note(self.writer.database, SUMMARY, summary)
        self.summary = summary

    def _summarise(self) -> RunSummary:
        self._refresh_newest()
        if self.newest is None:
            return copy(self.summary)
        (attempt, parts), attempts, now = self.newest, self.writer.attempts.all, time.monotonic()
        reward_key, reward_trend = self.signal_keys.get("reward", self.summary.reward_key), self.summary.reward_trend
        if self._trend_due is not None and (now >= self._trend_due or attempt.state != "running"):
            rewards = SeriesReader(self.writer.database, attempts).series(reward_key or "").values
            reward_trend, self._trend_due, self._trend_made = trend(rewards, _TREND_POINTS), None, now
        return summarise(self.name, attempts, parts.scalars.latest, reward_key, reward_trend, self.ledger.firing())

    def _refresh_newest(self) -> None:
        if self.writer.attempts.all:
            attempt = self.writer.attempts.all[-1]
            self.newest = attempt, self.writer.parts_of(attempt)
            keys = self.newest[1].scalars.latest
            if self._picked_from != (attempt.attempt, len(keys)):
                self._picked_from = attempt.attempt, len(keys)
                self.signal_keys = pick_keys(keys, self.judging_of(attempt).settings.reward_key)

    def _close_superseded(self) -> None:
        """Only the newest attempt is watched over."""
        *earlier, newest = self.writer.attempts.all
        for attempt in earlier:
            if attempt.state == "running":
                attempt.state, attempt.lost_because = "lost", "a later attempt started"
                self.writer.save(attempt)
            if attempt.heard_ns < newest.started_ns:
                self._judging.pop(attempt.attempt, None)
                self.writer.release(attempt)
        for alert in self.ledger.firing():
            if alert.attempt != newest.attempt:
                self.ledger.resolve(alert, None, "new attempt")

    @contextmanager
    def _detectors_contained(self) -> Iterator[None]:
        """A fault in a detector must not cost data."""
        try:
            yield
        except sqlite3.Error:
            raise
        except Exception:
            log.exception("A detector failed on %s", self.name)
