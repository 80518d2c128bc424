"""Sums one device's activity into a capture of bounded size."""

import re

import msgspec
import numpy as np

from rlmonitor.profiles.recordings import Activity
from rlmonitor.profiles.results import Capture, Stage, Total, Track
from rlmonitor.profiles.spans import Coverage, Ints, Spans, extent, ints
from rlmonitor.schema.errors import BadInput

TOP_NAMES = 20
LONGEST_NAME = 300
MOST_OUTER_STAGES = 100

_NOT_A_STAGE = re.compile(r"ProfilerStep#|[nh]ccl|gloo:|aten::|\{")  # the last: HCCL's marks, which are JSON


class DeviceTime:
    def __init__(self, activity: Activity) -> None:
        self.compute = Coverage(activity.compute)
        self.working = Coverage(activity.compute, activity.communication)
        self.busy = Coverage(activity.compute, activity.communication, activity.copies)
        self.window = extent(activity.compute, activity.communication, activity.copies, activity.free)

    def parts(self, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Compute, exposed communication, idle time, and the copies among that communication, in each interval."""
        compute, working, busy = (part.between(start, end) for part in (self.compute, self.working, self.busy))
        return compute, busy - compute, end - start - busy if self.window else np.zeros_like(busy), busy - working


def summarise(activity: Activity, *, path: str, format_name: str, detail: int) -> Capture:
    """`detail` bounds both the track's slices and the inner stages."""
    device = DeviceTime(activity)
    whole = extent(
        activity.compute, activity.communication, activity.copies, activity.free, activity.ranges, activity.recorded
    )
    if not whole:
        raise BadInput("it holds no timed events")
    ranges = activity.ranges[~activity.ranges.named(_NOT_A_STAGE.match)].in_order()
    stages = _stages(ranges, Spans.of([activity.worker.role], whole[:1], whole[1:]), device, detail)
    first, last = device.window or (0, 0)
    working = device.working.total
    return Capture(
        **msgspec.structs.asdict(activity.worker),
        compute_us=device.compute.total / 1000,
        communication_us=(device.busy.total - device.compute.total) / 1000,
        idle_us=(last - first - device.busy.total) / 1000,
        device_us=(last - first) / 1000,
        copy_us=(device.busy.total - working) / 1000,
        overlapped_us=(device.compute.total + Coverage(activity.communication).total - working) / 1000,
        start_ns=whole[0],
        end_ns=whole[1],
        clock=activity.clock,
        path=path,
        format=format_name,
        track=_track(device, first, last, detail) if last > first else None,
        stages=stages,
        stages_omitted=len(ranges) - len(stages) + (not _has_own_stages(ranges)),
        stage_totals=_totals(ranges),
        kernels=_totals(activity.kernels),
    )


def _has_own_stages(ranges: Spans) -> bool:
    """Thousands of outermost ranges are a library's layers or decoding steps, and together make one stage."""
    return 0 < int(ranges.outermost().sum()) <= MOST_OUTER_STAGES


def _stages(ranges: Spans, whole: Spans, device: DeviceTime, most_inner: int) -> list[Stage]:
    if not _has_own_stages(ranges):
        ranges = Spans.join([whole, ranges])
    keep = ranges.outermost()
    inner = np.flatnonzero(~keep)
    keep[inner[np.argsort(ranges.start[inner] - ranges.end[inner], kind="stable")[:most_inner]]] = True
    kept = ranges[keep]
    parts = (np.stack(device.parts(kept.start, kept.end), axis=1) / 1000).tolist()
    stages: list[Stage] = []
    around: list[int] = []
    for row, (start, end) in enumerate(zip(kept.start.tolist(), kept.end.tolist(), strict=True)):
        while around and around[-1] < end:
            around.pop()
        stages.append(Stage(kept.name(row)[:LONGEST_NAME], start, end, len(around), *parts[row]))
        around.append(end)
    return stages


def _track(device: DeviceTime, first: int, last: int, slices: int) -> Track:
    edges = first + ints(np.linspace(0, last - first, min(slices, last - first) + 1).round())
    compute, communication, *_ = device.parts(edges[:-1], edges[1:])
    # Rounding the running sum keeps the two from adding up to more than 100.
    lower, upper = (ints(np.rint(part / np.diff(edges) * 100)) for part in (compute, compute + communication))
    return Track(first, last, lower.tolist(), (upper - lower).tolist())


def _totals(spans: Spans) -> list[Total]:
    counts, sums = np.bincount(spans.name_ids), np.bincount(spans.name_ids, spans.end - spans.start)
    top = [name_id for name_id in np.lexsort((-counts, -sums))[:TOP_NAMES].tolist() if counts[name_id]]
    return [
        Total(spans.names[name_id][:LONGEST_NAME], int(counts[name_id]), float(sums[name_id]) / 1000) for name_id in top
    ]
