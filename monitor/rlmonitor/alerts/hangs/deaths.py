"""Alerts for a job or a process that has died or gone silent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.records import End, ProcessReport
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wording import duration
from rlmonitor.store.senders import SenderRecord

_INTERRUPTED = 130


@dataclass
class Death:
    sender: SenderRecord
    report: ProcessReport
    noticed: float

    @property
    def in_phase(self) -> bool:
        return bool(self.sender.open_phases) if self.report.in_phase is None else self.report.in_phase


def run_lost(attempt: Attempt, senders: Sequence[SenderRecord], *, certain: bool) -> Alert:
    """Not `certain` when the job may have ended well while the server was down."""
    leader = next((each for each in senders if attempt.leader and each.process.id == attempt.leader.id), None)
    inside = f", inside {leader.open_phases[-1].name}" if leader and leader.open_phases else ""
    summary = f"The run was lost {_at(attempt)}{inside}: {attempt.lost_because}"
    if attempt.other_failure:
        summary += f", after a failure of {attempt.other_failure.reason}"
    elif not certain:
        summary += "; if it ended while the server was down, `rlmonitor sync` on its spool will say how"
    details = {"traceback": attempt.other_failure.traceback} if attempt.other_failure else {}
    return _alert("run_lost", certain, attempt, summary, details)


def run_silent(attempt: Attempt, seconds: float) -> Alert:
    return _alert(
        "run_silent", False, attempt, f"Nothing has been heard from the run for {duration(seconds)}, {_at(attempt)}", {}
    )


def run_failed(attempt: Attempt, end: End) -> Alert:
    """Whoever pressed Ctrl-C needs no page."""
    summary = f"The run failed {_at(attempt)}: {end.reason or f'exit code {end.exit_code}'}".rstrip(".")
    details = {"exit_code": end.exit_code, "traceback": end.traceback}
    return _alert("run_failed", end.exit_code != _INTERRUPTED, attempt, summary, details)


def process_died(attempt: Attempt, deaths: Sequence[Death]) -> Alert:
    first = min(deaths, key=lambda death: death.sender.beat_ns)
    process, phases = first.sender.process, first.sender.open_phases
    lane, phase = (phases[-1].lane, phases[-1].name) if phases else (first.sender.last_lane or process.lane, "a phase")
    summary = f"{lane} (pid {process.pid} on {process.host}) died inside {phase} {_at(attempt)}: {first.report.note}"
    summary += f"; {len(deaths) - 1} more died with it" if len(deaths) > 1 else ""
    details = {
        "lane": lane,
        "phase": phase,
        "host": process.host,
        "pid": process.pid,
        "lanes": [death.sender.process.lane for death in deaths],
    }
    alert = _alert("process_died", True, attempt, summary, details)
    alert.subject = lane
    return alert


def _at(attempt: Attempt) -> str:
    return "before its first step" if attempt.step is None else f"after step {attempt.step}"


def _alert(name: str, critical: bool, attempt: Attempt, summary: str, details: Mapping[str, object]) -> Alert:
    return Alert(
        name=name,
        severity="critical" if critical else "warning",
        step=attempt.step,
        onset_step=attempt.step,
        last_healthy_step=attempt.step,
        summary=f"{summary}.",
        details=dict(details),
    )
