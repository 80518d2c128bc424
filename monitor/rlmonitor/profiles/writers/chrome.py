"""Chrome trace JSON, for Perfetto or chrome://tracing. Times count from the result's start."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from rlmonitor.profiles.results import Capture, Memory, Result, Timeline

CLUSTER_PID = 0


class Event(msgspec.Struct, omit_defaults=True):
    ph: str
    name: str
    pid: int
    tid: int
    ts: float | None = None
    dur: float | None = None
    cat: str | None = None
    id: int | None = None
    args: dict[str, object] | None = None


def _write(result: Result, origin_ns: int, events: list[Event], file: BinaryIO) -> None:
    document = {"rlmonitor_profile": result.kind, "baseTimeNanoseconds": origin_ns, "traceEvents": events}
    file.write(msgspec.json.encode(document))


def process_events(pid: int, name: str) -> list[Event]:
    return [
        Event("M", "process_name", pid, 0, args={"name": name}),
        Event("M", "process_sort_index", pid, 0, args={"sort_index": pid}),
    ]


def timeline(result: Timeline, file: BinaryIO) -> None:
    origin = result.start_ns
    lanes = {label: pid for pid, label in enumerate(dict.fromkeys(c.label() for c in result.captures), start=1)}
    events = [event for label, pid in lanes.items() for event in process_events(pid, label)]
    for capture in result.captures:
        events += _stages(capture, lanes[capture.label()], origin)
        events += _track(capture, lanes[capture.label()], origin)
    events += process_events(CLUSTER_PID, "Gaps between stages") if result.gaps else []
    for gap in result.gaps:
        start, length = (gap.start_ns - origin) / 1000, (gap.end_ns - gap.start_ns) / 1000
        events.append(Event("X", f"{gap.before} → {gap.after}", CLUSTER_PID, 0, start, length, "gap"))
    _write(result, origin, events, file)


def _stages(capture: Capture, pid: int, origin: int) -> Iterator[Event]:
    threads: list[list[int]] = []  # viewers drop a range that half overlaps another on its thread
    for stage in capture.stages:
        for ends in threads:
            while ends and ends[-1] <= stage.start_ns:
                ends.pop()
        tid = next((tid for tid, ends in enumerate(threads) if not ends or ends[-1] >= stage.end_ns), len(threads))
        threads += [[]] * (tid == len(threads))
        threads[tid].append(stage.end_ns)
        parts = {"compute_us": stage.compute_us, "communication_us": stage.communication_us, "idle_us": stage.idle_us}
        start, length = (stage.start_ns - origin) / 1000, (stage.end_ns - stage.start_ns) / 1000
        yield Event("X", stage.name, pid, tid, start, length, "stage", args={"step": capture.step, **parts})


def _track(capture: Capture, pid: int, origin: int) -> Iterator[Event]:
    if track := capture.track:
        width = (track.end_ns - track.start_ns) / len(track.compute)
        shares = [
            (one, other, 100 - one - other) for one, other in zip(track.compute, track.communication, strict=True)
        ]
        for index, share in enumerate([*shares, (0, 0, 0)]):
            time = round(track.start_ns - origin + index * width) / 1000
            yield Event(
                "C", "device %", pid, 0, time, args=dict(zip(("compute", "communication", "idle"), share, strict=True))
            )


def memory(result: Memory, file: BinaryIO) -> None:
    origin = min(device.start_ns for device in result.devices)
    events: list[Event] = []
    for pid, device in enumerate(result.devices, start=1):
        events += process_events(pid, device.title())
        for name, curve in ("allocated", device.allocated), ("reserved", device.reserved):
            for time, count in zip(curve.time_ns, curve.bytes, strict=True):
                events.append(Event("C", name, pid, 0, (time - origin) / 1000, args={"bytes": count}))
        for block in device.blocks:
            number, stack = len(events), "" if block.stack is None else "\n".join(device.stacks[block.stack])
            start, end = (block.allocated_ns or device.start_ns) - origin, (block.released_ns or device.end_ns) - origin
            args = {"bytes": block.bytes, "released": block.released_ns is not None, "stack": stack}
            events.append(Event("b", block.operator, pid, 0, start / 1000, cat="block", id=number, args=args))
            events.append(Event("e", block.operator, pid, 0, end / 1000, cat="block", id=number))
    _write(result, origin, events, file)
