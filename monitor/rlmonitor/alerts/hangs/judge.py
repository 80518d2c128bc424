"""Judges a running attempt for hangs and deaths, a few times a second."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from rlmonitor.alerts.hangs import deaths
from rlmonitor.alerts.hangs.contact import Contact
from rlmonitor.alerts.hangs.history import History
from rlmonitor.alerts.hangs.liveness import Liveness
from rlmonitor.alerts.hangs.stall_tracker import StallTracker
from rlmonitor.alerts.hangs.straggler import stragglers
from rlmonitor.alerts.ledger import Ledger
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.records import Process, ProcessReport
from rlmonitor.schema.runs import Attempt
from rlmonitor.settings.alerts import AlertSettings
from rlmonitor.store.senders import SenderRecord

STALL, STRAGGLER, SILENCE, DEATH, END = "stall", "straggler", "silence", "death", "end"
_RESTART_GRACE_SECONDS = 30  # to see again which open phases are moving
_TEARDOWN_SECONDS = 14  # workers that die at a job's end are followed by that end
_DEATH_SHOWN_SECONDS = 60
_FORGET_SECONDS = 600
_STRAGGLER_SECONDS = 5


class Witness(Protocol):
    """The server's ways of learning about a job's processes."""

    def inquire(self, processes: Sequence[Process], stacks: bool) -> None: ...

    def can_see_alive(self, process: Process) -> bool: ...


@dataclass
class Verdict:
    """What the store must note, besides alerts."""

    gone: list[SenderRecord] = field(default_factory=list)
    lost: bool = False


class HangJudge:
    def __init__(
        self,
        settings: AlertSettings,
        attempt: Attempt,
        ledger: Ledger,
        contact: Contact,
        history: History,
        witness: Witness,
        count_finished: Callable[[str, int], int],
    ) -> None:
        self.contact, self.history = contact, history
        self.reports: list[ProcessReport] = []  # new ones, from any thread
        self.grace = False  # set when the server has missed some of the attempt
        self._settings, self._attempt, self._ledger, self._witness = settings, attempt, ledger, witness
        self._liveness = Liveness(settings.run_lost, contact, witness.inquire, witness.can_see_alive)
        self._stalls = StallTracker(settings.stall, attempt, contact, history, witness.inquire, count_finished)
        self._stragglers_judged = self._death_fired = 0.0

    def judge(self, senders: Sequence[SenderRecord], now: float) -> Verdict:
        reports = [self.reports.pop(0) for _ in range(len(self.reports))]
        self._liveness.look_for_deaths(senders, reports, now)
        attempt, settings, contact = self._attempt, self._settings, self.contact
        if why := self._liveness.why_lost(attempt, now):
            attempt.state, attempt.lost_because = "lost", why
            close_with_the_run(self._ledger, attempt)
            certain = (contact.heard or contact.replayed or 0) >= contact.since
            self._set(END, [deaths.run_lost(attempt, senders, certain=certain)] if settings.run_lost.enabled else [])
            return Verdict(lost=True)
        silence = contact.silence(now)
        silent = settings.run_lost.enabled and attempt.watched and silence > settings.run_lost.warning_seconds
        self._set(SILENCE, [deaths.run_silent(attempt, silence)] if silent else [])
        gone = self._judge_deaths(senders, now)
        living = [sender for sender in senders if sender.process.id not in self._liveness.deaths]
        self._stalls.survey(living, reports, now)
        if settings.stall.enabled and self._sees_the_present(now):
            # Those who wait for a dead process need no alert of their own.
            explained = bool(self._firing(DEATH)) or any(death.in_phase for death in self._liveness.deaths.values())
            self._set(STALL, self._stalls.alerts(self._firing(STALL), now, may_raise=not explained))
        if settings.straggler.enabled and now - self._stragglers_judged >= _STRAGGLER_SECONDS:
            self._stragglers_judged, firing = now, {alert.subject for alert in self._firing(STRAGGLER)}
            self._set(STRAGGLER, stragglers(self.history, settings.straggler, firing, attempt.step))
        return Verdict(gone)

    def _sees_the_present(self, now: float) -> bool:
        contact, leader = self.contact, self._attempt.leader
        if self.grace and now - contact.since < min(_RESTART_GRACE_SECONDS, self._settings.stall.min_seconds):
            return False
        # A collector in the trainer's own process falls silent when that holds the GIL.
        return contact.is_current(now) or (
            contact.caught_up and leader is not None and self._witness.can_see_alive(leader)
        )

    def _judge_deaths(self, senders: Sequence[SenderRecord], now: float) -> list[SenderRecord]:
        attempt = self._attempt
        leader = attempt.leader.id if attempt.leader else None
        if leader in self._liveness.deaths:
            return []
        at_work = [death for death in self._liveness.deaths.values() if death.in_phase]
        gone = [death.sender for death in self._liveness.deaths.values() if not death.in_phase]
        if any(self.contact.silence_of(death.sender, now) >= _TEARDOWN_SECONDS for death in at_work):
            gone += [death.sender for death in at_work]
            if self._settings.process_died.enabled and not self._firing(DEATH):
                self._death_fired = now
                self._set(DEATH, [deaths.process_died(attempt, at_work)])
        elif now - self._death_fired > _DEATH_SHOWN_SECONDS:
            self._set(DEATH, [alert for alert in self._firing(DEATH) if attempt.logged_ns < (alert.fired_ns or 0)])
        idle = (each for each in senders if not each.open_phases and each.process.id != leader)
        return gone + [sender for sender in idle if self.contact.silence_of(sender, now) > _FORGET_SECONDS]

    def _firing(self, source: str) -> list[Alert]:
        return self._ledger.firing(source, self._attempt.attempt)

    def _set(self, source: str, alerts: Sequence[Alert]) -> None:
        notify = self._settings.notify and self._attempt.watched
        self._ledger.reconcile(alerts, source, self._attempt.attempt, self._attempt.step, notify=notify)


def close_with_the_run(ledger: Ledger, attempt: Attempt) -> None:
    """Alerts about a job that is running can't outlast it."""
    for source in (STALL, STRAGGLER, SILENCE, DEATH, END):
        for alert in ledger.firing(source, attempt.attempt):
            ledger.resolve(alert, attempt.step, "run ended")
