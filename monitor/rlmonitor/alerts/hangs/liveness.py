"""Decides, on evidence, which of a job's processes have died, and when the job itself is lost."""

import time
from collections.abc import Callable, Sequence

from rlmonitor.alerts.hangs.contact import Contact
from rlmonitor.alerts.hangs.deaths import Death
from rlmonitor.schema.records import Process, ProcessReport
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wording import duration
from rlmonitor.settings.alerts import LostSettings
from rlmonitor.store.senders import SenderRecord

# Asks for reports on processes, with stacks or without. They come later.
Inquire = Callable[[Sequence[Process], bool], None]
_INQUIRY_SECONDS = 2
_SENDERS_PER_SECOND = 80  # a large job's senders are told to report less often
_LAST_WORDS_SECONDS = 4  # for a dead driver's spool to be taken in: it may say how the run ended


def quiet_seconds(senders: Sequence[SenderRecord]) -> float:
    """The silence after which a process is worth a look from outside."""
    return max(3, len(senders) / _SENDERS_PER_SECOND)


class Liveness:
    def __init__(
        self, settings: LostSettings, contact: Contact, inquire: Inquire, can_see_alive: Callable[[Process], bool]
    ) -> None:
        self.deaths: dict[str, Death] = {}  # by process
        self._settings, self._contact, self._inquire, self._can_see_alive = settings, contact, inquire, can_see_alive
        self._inquired = 0.0

    def look_for_deaths(self, senders: Sequence[SenderRecord], reports: Sequence[ProcessReport], now: float) -> None:
        dead, patience = {report.process: report for report in reports if report.dead}, quiet_seconds(senders)
        silent = [sender for sender in senders if self._contact.silence_of(sender, now) > patience]
        deaths = {}
        for sender in silent:
            process = sender.process
            if process.id in self.deaths:
                deaths[process.id] = self.deaths[process.id]
            elif report := dead.get(process.id) or self._disconnection(sender, now):
                deaths[process.id] = Death(sender, report, now)
        self.deaths = deaths
        unexplained = [sender.process for sender in silent if sender.process.id not in deaths]
        if unexplained and now - self._inquired >= _INQUIRY_SECONDS:
            self._inquired = now
            self._inquire(unexplained, False)

    def why_lost(self, attempt: Attempt, now: float) -> str | None:
        if not self._contact.settled(now):
            return None
        leader = attempt.leader
        death = self.deaths.get(leader.id) if leader else None
        if leader and death and now - death.noticed >= _LAST_WORDS_SECONDS:
            return f"{leader.lane} (pid {leader.pid} on {leader.host}) died without ending it, as {death.report.note}"
        # A run known only from spools was last heard of when they say.
        silence = self._contact.silence(now) if attempt.watched else (time.time_ns() - attempt.heard_ns) * 1e-9
        if silence > self._settings.silence_seconds:
            return f"nothing has been heard from it for {duration(silence)}"
        return None

    def _disconnection(self, sender: SenderRecord, now: float) -> ProcessReport | None:
        closed = self._contact.closed.get(sender.job)
        if closed is None or not sender.process.leader or self._can_see_alive(sender.process):
            return None
        if (
            min(now - max(closed, self._contact.since), self._contact.silence_of(sender, now))
            < self._settings.reconnect_seconds
        ):
            return None
        return ProcessReport(process=sender.process.id, dead=True, note="its connection closed and was not reopened")
