"""Kernels, copies and named ranges from a torch trace."""

from collections import defaultdict

from msgspec import Raw, Struct

from rlmonitor.profiles.recordings import Activity, gpu_activity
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
    parts: dict[tuple[str, int | str], list[Spans]] = defaultdict(list)
    for piece in pieces(source.path, Event):
        base = piece.base_time_nanoseconds or base
        rank = piece.distributed_info.rank if piece.distributed_info else rank
        wanted: dict[tuple[str, int | str], list[Event]] = defaultdict(list)
        for event in piece.trace_events or ():
            if event.cat in _PARTS and event.ph == "X":
                wanted[_PARTS[event.cat], event.pid].append(event)
        for key, events in wanted.items():
            parts[key].append(spans_of(events))

    def gather(wanted: str, device: int | str | None = None) -> Spans:
        keys = [(part, pid) for part, pid in parts if part == wanted and device in (None, pid)]
        return Spans.join(spans for key in keys for spans in parts.pop(key)).shifted(base)

    devices = sorted({pid for part, pid in parts if part == "kernels"}, key=str)
    ranges, recorded = gather("ranges"), gather("recorded")
    if not devices and not len(recorded):
        recorded = recorded_time(source.path).shifted(base)
    return [
        gpu_activity(
            source.worker(rank=rank, device=None if device is None else f"GPU {device}"),
            kernels=gather("kernels", device),
            copies=gather("copies", device),
            ranges=ranges,
            recorded=recorded,
        )
        for device in (devices if len(devices) > 1 else [None])
    ]
