"""A timeline's figures summed over its captures, for the terminal and the pages alike."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from msgspec import Struct

from rlmonitor.profiles.cluster import without_replica
from rlmonitor.profiles.results import Capture, Stage, Total


class StageSummary(Struct):
    name: str
    count: int
    median_us: float
    longest_us: float
    compute_us: float
    communication_us: float
    idle_us: float


class RoleKernels(Struct):
    role: str
    device_us: float
    kernels: list[Total]


def outer_stages(captures: list[Capture]) -> list[StageSummary]:
    """By name, with the most time first."""
    named: dict[str, list[Stage]] = defaultdict(list)
    for stage in (stage for capture in captures for stage in capture.stages if stage.depth == 0):
        named[without_replica(stage.name)].append(stage)
    summaries = []
    for name, stages in sorted(named.items(), key=lambda item: -sum(s.end_ns - s.start_ns for s in item[1])):
        lengths = [(stage.end_ns - stage.start_ns) / 1000 for stage in stages]
        parts = map(sum, zip(*((s.compute_us, s.communication_us, s.idle_us) for s in stages), strict=True))
        summaries.append(StageSummary(name, len(stages), median(lengths), max(lengths), *parts))
    return summaries


def inner_ranges(captures: list[Capture]) -> list[Total]:
    outer = {stage.name for capture in captures for stage in capture.stages if stage.depth == 0}
    return _summed(total for capture in captures for total in capture.stage_totals if total.name not in outer)


def kernels_by_role(captures: list[Capture]) -> list[RoleKernels]:
    roles: dict[str, list[Capture]] = defaultdict(list)
    for capture in filter(lambda capture: capture.kernels, captures):
        roles[without_replica(capture.role)].append(capture)
    return [
        RoleKernels(role, sum(c.device_us for c in own), _summed(total for c in own for total in c.kernels))
        for role, own in roles.items()
    ]


def _summed(totals: Iterable[Total]) -> list[Total]:
    sums: dict[str, Total] = {}
    for total in totals:
        summed = sums.setdefault(total.name, Total(total.name, 0, 0))
        summed.count += total.count
        summed.total_us += total.total_us
    return sorted(sums.values(), key=lambda total: -total.total_us)
