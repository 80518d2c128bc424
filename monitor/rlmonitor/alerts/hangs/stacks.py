"""Groups the stacks of a job's processes, so that the odd one stands out."""

from collections.abc import Sequence

from msgspec import Struct

from rlmonitor.alerts.hangs.overdue import OpenPhase
from rlmonitor.schema.records import ProcessReport
from rlmonitor.store.senders import SenderRecord

_GROUPS = 24


class StackGroup(Struct, kw_only=True):
    lanes: list[str]
    phases: list[str]
    stack: list[str]  # innermost frame last
    note: str = ""  # why there is no stack
    culprit: bool = False


def lane_and_phase(sender: SenderRecord, report: ProcessReport) -> tuple[str, str]:
    """A stack taken from outside does not say which phase it is in: the newest open one is likeliest."""
    inside = [each for each in sender.open_phases if each.id == report.phase] or sender.open_phases[-1:]
    return (inside[0].lane, inside[0].name) if inside else (sender.last_lane or sender.process.lane, "")


def group_stacks(
    senders: Sequence[SenderRecord], reports: Sequence[ProcessReport], culprit: OpenPhase | None
) -> list[StackGroup]:
    """The culprit's first, then from the rarest."""
    groups: dict[tuple[str, ...], StackGroup] = {}
    by_process: dict[str, list[ProcessReport]] = {}
    for report in reports:
        by_process.setdefault(report.process, []).append(report)
    for sender in (each for each in senders if each.process.pid):  # the follower of a log stands for no process
        own = by_process.get(sender.process.id) or [ProcessReport(process=sender.process.id, note="it did not answer")]
        for report in [each for each in own if each.stack] or own[:1]:
            group = groups.setdefault(
                (report.note, *report.stack), StackGroup(lanes=[], phases=[], stack=report.stack, note=report.note)
            )
            lane, phase = lane_and_phase(sender, report)
            group.lanes.append(lane)
            group.phases += [phase] if phase and phase not in group.phases else []
            group.culprit |= culprit is not None and culprit.sender is sender and report.phase in (0, culprit.phase.id)
    for group in groups.values():
        group.lanes = sorted(set(group.lanes), key=lambda lane: (len(lane), lane))
    return sorted(groups.values(), key=lambda group: (not group.culprit, len(group.lanes)))[:_GROUPS]


def odd_one_out(peers: Sequence[OpenPhase], reports: Sequence[ProcessReport]) -> OpenPhase | None:
    """Of several that are stuck in the same phase, the first with a stack that fewer share than any other."""
    stacks = {(report.process, report.phase): tuple(report.stack) for report in reports if report.stack}
    alike: dict[tuple[str, ...], list[OpenPhase]] = {}
    for each in peers:
        process = each.sender.process.id
        if stack := stacks.get((process, each.phase.id)) or stacks.get((process, 0)):
            alike.setdefault(stack, []).append(each)
    ranked = sorted(alike.values(), key=len)
    return ranked[0][0] if len(ranked) > 1 and len(ranked[0]) < len(ranked[1]) else None
