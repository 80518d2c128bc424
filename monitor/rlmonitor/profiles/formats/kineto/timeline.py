"""Kernels, copies and named ranges from a torch trace."""

from collections import defaultdict

from msgspec import Raw, Struct

from rlmonitor.profiles.recordings import Activity, GpuWork
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.spans import Spans
from rlmonitor.profiles.trace_events import ZERO, pieces, recorded_time, spans_of

# The capitalised categories are torch's before 1.13.
_PARTS = {
    **dict.fromkeys(["kernel", "Kernel"], "kernels"),
    **dict.fromkeys(["gpu_memcpy", "gpu_memset", "Memcpy", "Memset"], "copies"),
    "user_annotation": "ranges",
    "Trace": "recorded",
}


class Event(Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str = 0  # for a kernel or a copy, the device
    ts: Raw = ZERO
    dur: Raw = ZERO


def read_timeline(source: Source) -> list[Activity]:
    base, rank = 0, None
    work: dict[int | str, GpuWork] = defaultdict(GpuWork)
    host: dict[str, list[Spans]] = {"ranges": [], "recorded": []}
    for piece in pieces(source.path, Event):
        base = piece.base_time_nanoseconds or base
        rank = piece.distributed_info.rank if piece.distributed_info else rank
        wanted: dict[tuple[str, int | str], list[Event]] = defaultdict(list)
        for event in piece.trace_events or ():
            if event.cat in _PARTS and event.ph == "X":
                wanted[_PARTS[event.cat], event.pid].append(event)
        for (part, pid), events in wanted.items():
            if part == "kernels":
                work[pid].add_kernels(spans_of(events))
            else:
                (work[pid].copies if part == "copies" else host[part]).append(spans_of(events))

    ranges, recorded = Spans.join(host.pop("ranges")), Spans.join(host["recorded"])
    if not work and not len(recorded):
        recorded = recorded_time(source.path)
    # A device that only took part in a copy is another rank's.
    devices = sorted([pid for pid in work if work[pid].compute] or list(work) or [0], key=str)
    return [
        work[pid].activity(
            source.worker(rank=rank, device=f"GPU {pid}" if len(devices) > 1 else None), ranges, base, recorded=recorded
        )
        for pid in devices
    ]
