"""The `stall` alert: picks the culprit among overdue phases, and says what it is doing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from rlmonitor.alerts.hangs.history import STEP_GAP, History
from rlmonitor.alerts.hangs.overdue import OpenPhase
from rlmonitor.alerts.hangs.stacks import StackGroup, group_stacks, odd_one_out
from rlmonitor.schema.alerts import Alert, Severity
from rlmonitor.schema.records import ProcessReport
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wording import duration
from rlmonitor.settings.alerts import StallSettings
from rlmonitor.store.senders import SenderRecord

NO_STEP = "no step"
# With no phase to judge by, a long validation looks like a hang. These multiply the floor.
_STEP_WARNING_FLOORS = 5
_STEP_CRITICAL_FLOORS = 30
_LISTED_PHASES = 64


@dataclass
class Evidence:
    attempt: Attempt
    senders: Sequence[SenderRecord]
    open_phases: Sequence[OpenPhase]
    reports: Sequence[ProcessReport]
    count_finished: Callable[[str, int], int]  # how many phases of a name have ended, of those begun since a time


def step_severity(attempt: Attempt, history: History, clock_ns: int, settings: StallSettings) -> Severity | None:
    """For a run that has logged steps, and has no open phase to judge."""
    quiet = (clock_ns - max(attempt.logged_ns, history.last_end_ns)) * 1e-9
    usual = history.usual(STEP_GAP)
    learned = settings.unknown_warning_seconds if usual is None else settings.factor * usual
    if not attempt.logged_ns or quiet <= max(learned, _STEP_WARNING_FLOORS * settings.min_seconds):
        return None
    return "critical" if quiet > max(learned, _STEP_CRITICAL_FLOORS * settings.min_seconds) else "warning"


def pick_culprit(overdue: Sequence[OpenPhase], evidence: Evidence) -> OpenPhase:
    """The first of `overdue`, unless one of its peers in that phase has a rarer stack."""
    peers = [each for each in overdue if each.phase.name == overdue[0].phase.name]
    return odd_one_out(peers, evidence.reports) or overdue[0]


def phase_stall(culprit: OpenPhase, severity: Severity, evidence: Evidence) -> Alert:
    phase, process = culprit.phase, culprit.sender.process
    stacks = group_stacks(evidence.senders, evidence.reports, culprit)
    pending = [each for each in evidence.open_phases if each.phase.name == phase.name]
    usual = (
        "it has never ended before" if culprit.usual is None else f"it recently took {duration(culprit.usual)} at most"
    )
    named = ", ".join(f"{name}={value}" for name, value in list((phase.attributes or {}).items())[:3])[:120]
    doing = f"{phase.name} ({named})" if named else phase.name
    summary = f"{phase.lane} has been in {doing} for {duration(culprit.age)}, and {usual}"
    # Its batch is what began around the same time or later.
    finished = evidence.count_finished(phase.name, phase.start_ns - int((culprit.usual or 0) * 0.5e9))
    if finished:
        summary += f"; of those begun with it or later, {finished:,} of {finished + len(pending):,} have finished"
    elif len(pending) > 1:
        summary += f"; {len(pending) - 1:,} more of its kind {'is' if len(pending) == 2 else 'are'} open"
    details = {
        "lane": phase.lane,
        "phase": phase.name,
        "age_seconds": culprit.age,
        "deadline_seconds": culprit.deadline,
        "start_ns": phase.start_ns,
        "seen_ns": culprit.clock_ns,
        "attributes": phase.attributes or {},
        "host": process.host,
        "pid": process.pid,
        "open_phase": list(culprit.key),
        "pending": len(pending),
        "finished": finished,
    }
    return _stall(f"{phase.lane}/{phase.name}", severity, summary, details, stacks, evidence)


def step_stall(severity: Severity, history: History, clock_ns: int, evidence: Evidence) -> Alert:
    attempt, usual = evidence.attempt, history.usual(STEP_GAP)
    age = (clock_ns - attempt.logged_ns) * 1e-9
    summary = f"No step has been logged for {duration(age)} since step {attempt.step}"
    summary += "" if usual is None else f", and steps were recently {duration(usual)} apart at most"
    stacks = group_stacks(evidence.senders, evidence.reports, None)
    for group in stacks:
        group.culprit = attempt.leader is not None and attempt.leader.lane in group.lanes
    stacks.sort(key=lambda group: not group.culprit)
    return _stall(
        NO_STEP,
        severity,
        summary,
        {"age_seconds": age, "start_ns": attempt.logged_ns, "seen_ns": clock_ns},
        stacks,
        evidence,
    )


def _stall(
    subject: str,
    severity: Severity,
    summary: str,
    details: dict[str, object],
    stacks: list[StackGroup],
    evidence: Evidence,
) -> Alert:
    if stacks and stacks[0].culprit:
        summary += (
            f"; it is at {_short(stacks[0].stack[-1])}" if stacks[0].stack else f"; no stack, as {stacks[0].note}"
        )
    listed = sorted(evidence.open_phases, key=lambda each: (not each.late, not each.innermost))[:_LISTED_PHASES]
    details["open_phases"] = [
        {
            "lane": each.phase.lane,
            "phase": each.phase.name,
            "age_seconds": each.age,
            "deadline_seconds": each.deadline,
            "innermost": each.innermost,
            "late": each.late,
        }
        for each in listed
    ]
    details["stacks"] = msgspec.to_builtins(stacks)
    step = evidence.attempt.step
    return Alert(
        name="stall",
        severity=severity,
        subject=subject,
        step=step,
        onset_step=step,
        last_healthy_step=step,
        summary=f"{summary}.",
        details=details,
    )


def _short(frame: str) -> str:
    """`f (/a/b/c.py:3)` becomes `f (c.py:3)`."""
    function, _, place = frame.partition(" (")
    return f"{function} ({place.rpartition('/')[2]}" if place else frame
