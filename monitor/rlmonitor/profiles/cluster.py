"""What shows only across ranks: stragglers, and the gaps between stages."""

import re
from collections import defaultdict
from statistics import median, mode

from rlmonitor.profiles.results import Capture, Cause, Gap, Stage, Straggler

MOST_FINDINGS = 50
BEHIND_STAGE_SHARE = 0.05
BEHIND_CAPTURE_SHARE = 0.01

Turn = tuple[Capture, Stage]


def without_replica(role: str) -> str:
    """Rollout replicas do the same work, so they are compared and summed."""
    return re.sub(r"_replica_\d+$", "", role)


def _outer_stages(captures: list[Capture]) -> list[Turn]:
    turns = [(capture, stage) for capture in captures for stage in capture.stages if stage.depth == 0]
    return sorted(turns, key=lambda turn: turn[1].start_ns)


def find_stragglers(captures: list[Capture]) -> list[Straggler]:
    """Compares the n-th turn of a stage on each rank, among the ranks that ran it equally often."""
    groups: dict[tuple[object, ...], dict[str, list[Turn]]] = defaultdict(lambda: defaultdict(list))
    for capture, stage in _outer_stages(captures):
        kind = without_replica(capture.role), without_replica(stage.name), capture.step, capture.clock
        groups[kind, bool(capture.device_us)][capture.label()].append((capture, stage))
    found = []
    for lanes in groups.values():
        usual = mode(len(turns) for turns in lanes.values())
        for peers in zip(*(turns for turns in lanes.values() if len(turns) == usual), strict=True):
            found += _behind(peers) if len(peers) > 1 else []
    return sorted(found, key=lambda straggler: -straggler.behind_us)[:MOST_FINDINGS]


def _behind(peers: tuple[Turn, ...]) -> list[Straggler]:
    """Collectives make ranks finish together, so a rank is judged without its time in them, which is mostly waiting."""
    first = min(stage.start_ns for _, stage in peers)
    lengths = [(stage.end_ns - stage.start_ns) / 1000 for _, stage in peers]
    measures: dict[Cause, list[float]] = {"longer stage": lengths}
    if peers[0][0].device_us:
        measures = {
            "compute": [stage.compute_us for _, stage in peers],
            "idle": [stage.idle_us for _, stage in peers],
            "copies": [stage.copy_us for _, stage in peers],
        }
    # Turns that did not overlap are on clocks that disagree, or were never meant to start together.
    if max(stage.start_ns for _, stage in peers) < min(stage.end_ns for _, stage in peers):
        measures["late start"] = [(stage.start_ns - first) / 1000 for _, stage in peers]
    excess = {cause: _over_the_others(values) for cause, values in measures.items()}
    behind = _over_the_others([sum(values) for values in zip(*measures.values(), strict=True)])
    least = BEHIND_STAGE_SHARE * median(lengths)
    return [
        Straggler(
            role=capture.role,
            rank=capture.rank,
            step=capture.step,
            device=capture.device,
            stage=stage.name,
            start_ns=stage.start_ns,
            end_ns=stage.end_ns,
            behind_us=round(behind[index], 3),
            cause=max((excess[cause][index], cause) for cause in excess)[1],
            peers=len(peers) - 1,
        )
        for index, (capture, stage) in enumerate(peers)
        if behind[index] > max(least, BEHIND_CAPTURE_SHARE * (capture.end_ns - capture.start_ns) / 1000)
    ]


def _over_the_others(values: list[float]) -> list[float]:
    """Each value less the median of the rest."""
    order = sorted(range(len(values)), key=values.__getitem__)
    middle = (len(values) - 2) // 2, (len(values) - 1) // 2
    excess = [0.0] * len(values)
    for place, index in enumerate(order):
        excess[index] = values[index] - sum(values[order[at + (at >= place)]] for at in middle) / 2
    return excess


def find_gaps(captures: list[Capture]) -> list[Gap]:
    gaps = []
    for clock in sorted({capture.clock for capture in captures}):
        turns = _outer_stages([capture for capture in captures if capture.clock == clock])
        last_capture, last = turns[0]
        for capture, stage in turns[1:]:
            unprofiled_steps = None not in (capture.step, last_capture.step) and (
                (capture.step or 0) - (last_capture.step or 0) > 1
            )
            if stage.start_ns > last.end_ns and not unprofiled_steps:
                gaps.append(Gap(last.name, stage.name, last.end_ns, stage.start_ns))
            if stage.end_ns > last.end_ns:
                last_capture, last = capture, stage
    return sorted(gaps, key=lambda gap: gap.start_ns - gap.end_ns)[:MOST_FINDINGS]
