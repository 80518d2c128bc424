"""Decides when a stall is raised, when it worsens and when it is over. One hang makes one alert."""

from collections.abc import Callable, Sequence

from rlmonitor.alerts.hangs import stall
from rlmonitor.alerts.hangs.contact import Contact
from rlmonitor.alerts.hangs.history import History
from rlmonitor.alerts.hangs.liveness import Inquire, quiet_seconds
from rlmonitor.alerts.hangs.overdue import Deadlines, OpenPhase
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.records import ProcessReport
from rlmonitor.schema.runs import Attempt
from rlmonitor.settings.alerts import StallSettings
from rlmonitor.store.senders import SenderRecord

_STACK_SECONDS = 6  # the longest that an alert waits for stacks


class StallTracker:
    def __init__(
        self,
        settings: StallSettings,
        attempt: Attempt,
        contact: Contact,
        history: History,
        inquire: Inquire,
        count_finished: Callable[[str, int], int],
    ) -> None:
        self._settings, self._contact, self._history, self._inquire = settings, contact, history, inquire
        self._deadlines = Deadlines(settings, history)
        self._evidence = stall.Evidence(attempt, [], [], [], count_finished)
        self._stacks_asked: float | None = None

    def survey(self, senders: Sequence[SenderRecord], reports: Sequence[ProcessReport], now: float) -> None:
        evidence = self._evidence
        evidence.senders = senders
        evidence.open_phases = self._deadlines.survey(evidence.attempt, senders, self._contact, now)
        evidence.reports = [] if self._stacks_asked is None else [*evidence.reports, *reports]

    def alerts(self, firing: Sequence[Alert], now: float, *, may_raise: bool) -> list[Alert]:
        """The stalls that should be firing now."""
        settings, evidence = self._settings, self._evidence
        work = {each.key: each for each in evidence.open_phases if each.innermost and not each.spans_steps}
        clock_ns = max((self._contact.clock_of(sender, now) for sender in evidence.senders), default=0)
        no_step = None if work else stall.step_severity(evidence.attempt, self._history, clock_ns, settings)
        standing = [
            alert
            for alert in firing
            if (no_step if alert.subject == stall.NO_STEP else tuple(alert.details["open_phase"]) in work)
        ]
        fresh = [each for each in self._deadlines.overdue(evidence.open_phases) if self._is_news(each, standing)]
        if not (may_raise and (fresh or (no_step and all(alert.severity != no_step for alert in standing)))):
            self._stacks_asked = None
        elif self._have_stacks(now):
            if no_step:
                new = stall.step_stall(no_step, self._history, clock_ns, evidence)
            else:
                culprit = stall.pick_culprit(fresh, evidence)
                new = stall.phase_stall(
                    culprit, "critical" if self._deadlines.is_critical(culprit) else "warning", evidence
                )
            self._stacks_asked = None
            return [*(alert for alert in standing if alert.subject != new.subject), new]
        return standing

    def _is_news(self, late: OpenPhase, standing: Sequence[Alert]) -> bool:
        """Whatever was already open when a stall fired is most likely waiting for it."""
        is_critical = self._deadlines.is_critical(late)
        return all(
            (is_critical and alert.severity == "warning")
            or (late.phase.start_ns > alert.details["seen_ns"] and late.phase.name != alert.details.get("phase"))
            for alert in standing
        )

    def _have_stacks(self, now: float) -> bool:
        """Asks for them on the first call. A process that is silent can't give its own."""
        senders = self._evidence.senders
        if self._stacks_asked is None:
            self._stacks_asked = now
            patience = min(quiet_seconds(senders), max(2, self._settings.min_seconds / 2))
            self._inquire([each.process for each in senders if self._contact.silence_of(each, now) >= patience], True)
        answered = {report.process for report in self._evidence.reports}
        return now - self._stacks_asked >= _STACK_SECONDS or all(
            sender.process.id in answered for sender in senders if sender.process.pid
        )
