"""Sums one device's activity into a capture of bounded size."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from rlmonitor.profiles.recordings import Activity
from rlmonitor.profiles.results import Capture, Stage, Total, Track
from rlmonitor.profiles.spans import Ints, Spans, covered_before, extent, ints
from rlmonitor.schema.errors import BadInput

TOP_NAMES = 20
LONGEST_NAME = 300
MOST_OUTER_STAGES = 100

_NOT_A_STAGE = re.compile(r"ProfilerStep#|[nh]ccl|gloo:|aten::|\{")  # the last: HCCL's marks, which are JSON


def summarise(activity: Activity, *, path: str, format_name: str, detail: int) -> Capture:
    """`detail` bounds both the track's slices and the inner stages."""
    work = [*activity.compute, *activity.communication, *activity.copies, *activity.free]
    whole, window = extent(*work, activity.ranges, activity.recorded), extent(*work)
    if not whole:
        raise BadInput("it holds no timed events")
    ranges = activity.ranges[~activity.ranges.named(_NOT_A_STAGE.match)].in_order()
    # Very many outermost ranges are a library's layers or decoding steps, and together make one stage.
    if not 0 < ranges.outermost().sum() <= MOST_OUTER_STAGES:
        candidates = Spans.join([Spans.of([activity.worker.role], whole[:1], whole[1:]), ranges])
    else:
        candidates = ranges
    stages = _longest(candidates, detail)

    first, last = window or (0, 0)
    edges = first + ints(np.linspace(0, last - first, min(detail, last - first) + 1).round())
    spent = _spent_before(activity, np.concatenate([stages.start, stages.end, edges]))
    at_starts, at_ends, at_edges = np.split(spent, [len(stages), 2 * len(stages)])
    compute, working, busy = at_edges[-1].tolist()
    communicating = int(covered_before(activity.communication, edges[-1:])[0])
    return Capture(
        **msgspec.structs.asdict(activity.worker),
        compute_us=compute / 1000,
        communication_us=(busy - compute) / 1000,
        idle_us=(last - first - busy) / 1000,
        device_us=(last - first) / 1000,
        copy_us=(busy - working) / 1000,
        overlapped_us=(compute + communicating - working) / 1000,
        start_ns=activity.origin_ns + whole[0],
        end_ns=activity.origin_ns + whole[1],
        clock=activity.clock,
        path=path,
        format=format_name,
        track=_track(edges, at_edges, activity.origin_ns) if last > first else None,
        stages=_stages(stages, at_ends - at_starts, activity.origin_ns, has_device=bool(window)),
        stages_omitted=len(candidates) - len(stages),
        stage_totals=_totals([ranges]),
        kernels=_totals(activity.kernels),
    )


def _spent_before(activity: Activity, times: Ints) -> Ints:
    """A row for each time: how long the device had computed; computed or communicated; done either or copied."""
    working = [*activity.compute, *activity.communication]
    layers = activity.compute, working, [*working, *activity.copies]
    return np.stack([covered_before(parts, times) for parts in layers], axis=1)


def _longest(ranges: Spans, most_inner: int) -> Spans:
    """Every outermost range, and the longest of the rest."""
    keep = ranges.outermost()
    inner = np.flatnonzero(~keep)
    keep[inner[np.argsort(ranges.start[inner] - ranges.end[inner], kind="stable")[:most_inner]]] = True
    return ranges[keep]


def _stages(spans: Spans, spent: Ints, origin: int, *, has_device: bool) -> list[Stage]:
    stages: list[Stage] = []
    around: list[int] = []
    for row, (compute, working, busy) in enumerate(spent.tolist()):
        start, end = origin + int(spans.start[row]), origin + int(spans.end[row])
        while around and around[-1] < end:
            around.pop()
        parts = compute, busy - compute, end - start - busy if has_device else 0, busy - working
        stages.append(Stage(spans.name(row)[:LONGEST_NAME], start, end, len(around), *(ns / 1000 for ns in parts)))
        around.append(end)
    return stages


def _track(edges: Ints, spent: Ints, origin: int) -> Track:
    # Rounding the sum, and not its second part, keeps the two from adding up to more than 100.
    compute, _, busy = ints(np.rint(np.diff(spent.T) / np.diff(edges) * 100))
    return Track(origin + int(edges[0]), origin + int(edges[-1]), compute.tolist(), (busy - compute).tolist())


def _totals(parts: Sequence[Spans]) -> list[Total]:
    counts, sums = Counter[str](), Counter[str]()
    for part in parts:
        calls, time = np.bincount(part.name_ids), np.bincount(part.name_ids, part.end - part.start)
        for name, count, nanoseconds in zip(part.names, calls.tolist(), time.tolist(), strict=False):
            if count:
                counts[name] += count
                sums[name] += int(nanoseconds)
    return [Total(name[:LONGEST_NAME], counts[name], total / 1000) for name, total in sums.most_common(TOP_NAMES)]
