"""Ascend's text export: the timeline, and the call stacks of operators."""

import re
from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Raw, Struct, field

from rlmonitor.profiles.formats.ascend.names import by_operation
from rlmonitor.profiles.recordings import Activity, Stack
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.spans import NO_SPANS, Spans
from rlmonitor.profiles.trace_events import NO_ARGS, ZERO, nanoseconds, pieces, recorded_time, spans_of

NAME = "trace_view.json"

_OVERLAP = {
    "Computing": "compute",
    "Communication": "communication",
    "Communication(Not Overlapped)": "communication",
    "Free": "free",
}
_COMPUTING_TASK = re.compile(r"AI_?(CORE|CPU|VEC)|MIX_AI|DSA|FFTS")
_RANGE_CATEGORIES = ("mstx", "user_annotation")


class Event(Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str = 0
    ts: Raw = ZERO
    dur: Raw = ZERO
    args: Raw = NO_ARGS


class Args(Struct):
    name: str = ""
    task_type: str = field(name="Task Type", default="")
    event_type: str = ""  # MSTX ranges have one
    call_stack: str = field(name="Call stack", default="")


_ARGS = msgspec.json.Decoder(Args | None)
_NOT_GIVEN = Args()


def _args(event: Event) -> Args:
    return _ARGS.decode(event.args) or _NOT_GIVEN


def _part(event: Event) -> str | None:
    if event.name in _OVERLAP:
        return _OVERLAP[event.name]
    if event.name.lower().startswith(("hcom_", "hccl")):
        return "collectives"
    if event.cat or _args(event).event_type:
        return "ranges"
    return "kernels" if _COMPUTING_TASK.search(_args(event).task_type) else None


def read_timeline(source: Source) -> list[Activity]:
    processes: dict[int | str, str] = {}
    known: dict[tuple[int | str, str], str | None] = {}
    parts: dict[tuple[str, int | str], list[Spans]] = defaultdict(list)
    for piece in pieces(source.path, Event):
        wanted: dict[tuple[str, int | str], list[Event]] = defaultdict(list)
        for event in [e for e in piece.trace_events or () if e.cat is None or e.cat in _RANGE_CATEGORIES]:
            if event.ph == "X":
                key = event.pid, event.name
                if part := known[key] if key in known else known.setdefault(key, _part(event)):
                    wanted[part, event.pid].append(event)
            elif event.name == "process_name":
                processes[event.pid] = _args(event).name
        for group, events in wanted.items():
            parts[group].append(spans_of(events))

    def gather(wanted: str, *names: str) -> list[Spans]:
        keys = [(part, pid) for part, pid in parts if part == wanted and (not names or processes.get(pid) in names)]
        return [spans for key in keys for spans in parts.pop(key)]

    # The vendor's own account is used where there is one. Tracks are told by name, as their numbers vary by version.
    compute, communication, free = (gather(part, "Overlap Analysis") for part in ("compute", "communication", "free"))
    kernels, collectives = gather("kernels"), list(map(by_operation, gather("collectives", "HCCL", "Communication")))
    gather("ranges", "Ascend Hardware")  # the device's copy of each range
    if not (compute or communication or free):
        compute, communication = kernels, collectives
    return [
        Activity(
            worker=source.worker(),
            ranges=Spans.join(gather("ranges")),
            kernels=kernels + collectives,
            compute=compute,
            communication=communication,
            free=free,
            recorded=NO_SPANS if compute or communication or free else recorded_time(source.path),
        )
    ]


def call_stacks(path: Path, blocks: Spans) -> list[Stack]:
    """A block's stack is that of the last operator of its name to start no later than the allocation."""
    rows = {blocks.names[name_id]: np.flatnonzero(blocks.name_ids == name_id) for name_id in set(blocks.name_ids)}
    latest, stacks = np.full(len(blocks), -1), [""] * len(blocks)
    for piece in pieces(path, Event):
        calls = defaultdict(list)
        for event in piece.trace_events or ():
            if event.cat == "cpu_op" and event.name in rows:
                calls[event.name].append(event)
        for name, events in calls.items():
            start = nanoseconds([event.ts for event in events])
            order = np.argsort(start)
            before = np.searchsorted(start[order], blocks.start[rows[name]], side="right") - 1
            later = (before >= 0) & (start[order[before]] > latest[rows[name]])
            chosen = order[before[later]]
            latest[rows[name][later]] = start[chosen]
            texts = {call: _args(events[call]).call_stack for call in set(chosen.tolist())}
            for row, call in zip(rows[name][later].tolist(), chosen.tolist(), strict=True):
                stacks[row] = texts[call]
    return [tuple(frame.strip() for frame in stack.split(";") if frame.strip()) for stack in stacks]
