"""Connects the detectors to one run's store."""

import logging
import time
from collections.abc import Sequence

from rlmonitor.alerts.devices.history import DeviceHistory
from rlmonitor.alerts.devices.judge import HardwareJudge
from rlmonitor.alerts.hangs import deaths
from rlmonitor.alerts.hangs.contact import Contact
from rlmonitor.alerts.hangs.history import History
from rlmonitor.alerts.hangs.judge import END, HangJudge, Verdict, close_with_the_run
from rlmonitor.alerts.ledger import Ledger
from rlmonitor.alerts.training import TrainingJudge
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Batch, Start
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wire import Upload
from rlmonitor.server.watchers import Watchers
from rlmonitor.server.witness import RunWitness
from rlmonitor.settings.alerts import AlertSettings
from rlmonitor.settings.load import override
from rlmonitor.store.notes import read_note, start_of, write_note
from rlmonitor.store.senders import SenderRecord
from rlmonitor.store.series import SeriesReader
from rlmonitor.store.timeline import TimelineReader, Window
from rlmonitor.store.writer import RunWriter

log = logging.getLogger("rlmonitor")
_DEVICE_NOTE_SECONDS = 30
_UNSEEN_NS = 60 * 10**9
_NEWS_NS = 3600 * 10**9  # a spool of a watched run can still page if it is no older


class Judging:
    """For one attempt."""

    def __init__(
        self, run: str, attempt: Attempt, writer: RunWriter, ledger: Ledger, settings: AlertSettings, watchers: Watchers
    ) -> None:
        self._run, self._attempt, self._writer, self._ledger, self._watchers = run, attempt, writer, ledger, watchers
        start = read_note(writer.database, start_of(attempt.attempt), Start) or Start()
        try:
            self.settings = override(settings, start.alerts, f"the alert settings of {run}")
        except BadInput as error:
            log.warning("%s. The server's own apply.", error)
            self.settings = settings
        self.readings: dict[str, float] = {}  # judged along with each step
        self._training: TrainingJudge | None = None
        self._history_note = f"durations/{attempt.attempt}"
        self._saved_history = read_note(writer.database, self._history_note, dict[str, float]) or {}
        self._device_note, self._device_note_due = f"devices/{attempt.attempt}", 0.0
        devices = read_note(writer.database, self._device_note, list[DeviceHistory]) or []
        self._hardware = HardwareJudge(self.settings, attempt, ledger, devices)
        witness = RunWitness(run, watchers, lambda reports: self.hangs.reports.extend(reports))
        contact, history = Contact(since=time.monotonic()), History(self._saved_history)
        self.hangs: HangJudge = HangJudge(
            self.settings, attempt, ledger, contact, history, witness, self._count_finished
        )
        self.hangs.grace = bool(self._saved_history) or time.time_ns() - attempt.started_ns > _UNSEEN_NS

    def take(self, upload: Upload, batches: Sequence[tuple[SenderRecord, Batch]], before: Attempt) -> None:
        """For batches that have just been written. `before` is the attempt as it was without them."""
        attempt, contact, now = self._attempt, self.hangs.contact, time.monotonic()
        if upload.live:
            contact.caught_up = not upload.backlog
            if not batches or not all(batch.readings for _, batch in batches):  # samplers outlive a frozen job
                contact.heard = now
        else:
            contact.replayed = now
        for sender, batch in batches:
            self.hangs.history.add_phases(sender.number, batch.phases)
            self.hangs.reports += batch.reports
            for block in batch.steps:
                self.hangs.history.add_steps(block.steps, block.times_ns)
            if batch.heartbeat is not None and upload.live:
                contact.beats[sender.process.id] = now
            if not sender.present:
                contact.beats.pop(sender.process.id, None)
        if (durations := self.hangs.history.summary()) != self._saved_history:
            write_note(self._writer.database, self._history_note, durations)
            self._saved_history = durations
        is_news = upload.live or (attempt.watched and time.time_ns() - attempt.heard_ns < _NEWS_NS)
        is_newest = attempt is self._writer.attempts.all[-1]
        notify = is_news and self.settings.notify and is_newest
        self._judge_hardware([batch for _, batch in batches], before, notify)
        self._judge_steps([batch for _, batch in batches], before.step, notify)
        self._follow_state(before, notify, any(self._shows_life(upload, batch) for _, batch in batches))
        if not is_newest or attempt.state != "running":  # no tick will come to use these up
            self.hangs.history.child_ends_ns.clear()
            self.hangs.reports.clear()

    def tick(self, now: float) -> Verdict:
        self.hangs.contact.closed = self._watchers.closed(self._run)
        verdict = self.hangs.judge(self._writer.senders.present(self._attempt.attempt), now)
        for sender in verdict.gone:
            self.hangs.contact.beats.pop(sender.process.id, None)
        if verdict.lost:
            self._hardware.close_with_the_run()
        return verdict

    def _judge_hardware(self, batches: Sequence[Batch], before: Attempt, notify: bool) -> None:
        if before.state == "running" and (readings := [each for batch in batches for each in batch.readings]):
            self._hardware.take(readings, notify=notify)
            if self._ledger.changed or time.monotonic() > self._device_note_due:
                self._device_note_due = time.monotonic() + _DEVICE_NOTE_SECONDS
                write_note(self._writer.database, self._device_note, list(self._hardware.devices.values()))
        if any(batch.steps for batch in batches):
            self.readings = self._hardware.fullest_since_last_step()
        if self._attempt.state != "running":
            self._hardware.close_with_the_run()

    def _judge_steps(self, batches: Sequence[Batch], judged_step: int | None, notify: bool) -> None:
        blocks = [block for batch in batches for block in batch.steps]
        if blocks and self._training is None:
            attempts = self._writer.attempts.all
            self._training = TrainingJudge(self.settings, self._attempt, self._ledger)
            reader = SeriesReader(self._writer.database, attempts[: attempts.index(self._attempt) + 1])
            self._training.rebuild(reader, judged_step, notify=notify)
        elif self._training is not None:
            for block in blocks:
                self._training.feed(block, self.readings, notify=notify)

    def _shows_life(self, upload: Upload, batch: Batch) -> bool:
        leader = self._attempt.leader
        is_leader = leader is None or batch.sender.id == leader.id
        # A spool can speak for a run that is known only by its spools. For any other, it is older than the loss.
        is_recent = time.time_ns() - self._attempt.heard_ns < self.settings.run_lost.silence_seconds * 1e9
        return is_leader and batch.heartbeat is not None and (upload.live or (is_recent and not self._attempt.watched))

    def _follow_state(self, before: Attempt, notify: bool, shows_life: bool) -> None:
        attempt, ledger = self._attempt, self._ledger
        if attempt.state == "lost" and shows_life:
            attempt.state, attempt.lost_because = "running", ""
            self._writer.attempts.save(attempt)
        if attempt.state == before.state:
            return
        if attempt.end is None:
            ledger.reconcile([], END, attempt.attempt, attempt.step, notify=notify)
            return
        close_with_the_run(ledger, attempt)
        if attempt.state == "failed" and self.settings.run_failed.enabled:
            ledger.fire(deaths.run_failed(attempt, attempt.end), END, attempt.attempt, notify=notify)

    def _count_finished(self, name: str, since_ns: int) -> int:
        reader, window = TimelineReader(self._writer.database, [self._attempt]), Window(start_ns=since_ns, name=name)
        chunks = (reader.rows(chunk) for chunk in reader.chunks(window))
        return sum(int((rows["start_ns"][reader.matching(rows, window)] >= since_ns).sum()) for rows in chunks)
