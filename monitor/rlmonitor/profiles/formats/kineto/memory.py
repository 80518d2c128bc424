"""Blocks, and the allocator's totals, from the `[memory]` events of a torch trace."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Raw, Struct, field

from rlmonitor.profiles.recordings import BEFORE_CAPTURE, NEVER, NO_SAMPLES, Allocations, Samples, Stack
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.spans import Ints, Spans, ints
from rlmonitor.profiles.trace_events import NO_ARGS, ZERO, nanoseconds, pieces, spans_of

Thread = int | str
CPU = 0
NO_OPERATOR = "(no operator)"


class Event(Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str = ""
    tid: Thread = 0
    ts: Raw = ZERO
    dur: Raw = ZERO
    args: Raw = NO_ARGS


class Change(Struct, gc=False):
    bytes: int = field(name="Bytes")  # below 0 for a release
    address: int = field(name="Addr", default=0)
    allocated: int = field(name="Total Allocated", default=-1)
    reserved: int = field(name="Total Reserved", default=0)
    device_type: int = field(name="Device Type", default=CPU)
    device: int = field(name="Device Id", default=-1)


_CHANGE = msgspec.json.Decoder(Change)


def read_memory(source: Source) -> list[Allocations]:
    base, rank = 0, None
    threads: dict[Thread, int] = {}
    tables: dict[tuple[int, int], list[Ints]] = defaultdict(list)
    for piece in pieces(source.path, Event):
        base = piece.base_time_nanoseconds or base
        rank = piece.distributed_info.rank if piece.distributed_info else rank
        events = [event for event in piece.trace_events or () if event.name == "[memory]"]
        rows = defaultdict(list)
        for event, time in zip(events, nanoseconds([event.ts for event in events]).tolist(), strict=True):
            change, thread = _CHANGE.decode(event.args), threads.setdefault(event.tid, len(threads))
            row = time, thread, change.address & (2**63 - 1), change.bytes, change.allocated, change.reserved
            rows[change.device_type, change.device].append(row)
        for device, some in rows.items():
            tables[device].append(ints(some))

    devices = sorted(device for device in tables if device[0] != CPU) or list(tables)
    operators = _outermost_operators(source.path, threads) if devices else {}
    found = []
    for kind, index in devices:
        table = np.concatenate(tables.pop((kind, index)))
        time, thread_ids, address, change_bytes, allocated, reserved = table[np.argsort(table[:, 0], kind="stable")].T
        first, start, end = _lifetimes(time, address, change_bytes)
        blocks = _named(operators, thread_ids[first], start, end)
        found.append(
            Allocations(
                source.worker(rank=rank, device="CPU" if kind == CPU else f"GPU {index}"),
                Spans(blocks.names, blocks.name_ids, _shift(start, base), _shift(end, base)),
                np.abs(change_bytes[first]),
                Samples(time + base, allocated) if allocated.min() >= 0 else NO_SAMPLES,
                Samples(time + base, reserved) if reserved.any() else NO_SAMPLES,
                partial(_stacks, source.path, threads, thread_ids[first], start),
            )
        )
    return found


def _shift(times: Ints, base: int) -> Ints:
    return np.where(np.abs(times) == NEVER, times, times + base)


def _lifetimes(time: Ints, address: Ints, change: Ints) -> tuple[Ints, Ints, Ints]:
    """Each block's first event, start and end. A release closes the allocation just before it at its address."""
    order = np.argsort(address, kind="stable")
    time, address, change = time[order], address[order], change[order]
    closes = np.zeros(len(order), dtype=bool)
    closes[1:] = (address[1:] == address[:-1]) & (change[:-1] > 0) & (change[1:] < 0)
    start = np.where(change > 0, time, BEFORE_CAPTURE)
    end = np.where(change > 0, np.where(np.roll(closes, -1), np.roll(time, -1), NEVER), time)
    opens = ~closes & (change != 0)
    return order[opens], start[opens], end[opens]


def _by_thread(events: list[Event], category: str, threads: dict[Thread, int]) -> dict[int, Spans]:
    grouped = defaultdict(list)
    for event in events:
        if event.cat == category and event.ph == "X" and event.tid in threads:
            grouped[threads[event.tid]].append(event)
    return {thread: spans_of(some) for thread, some in grouped.items()}


def _outermost_operators(path: Path, threads: dict[Thread, int]) -> dict[int, list[Spans]]:
    """For each thread: all its outermost operators, then those that are `aten::mm` and the like, not autograd's."""
    parts: dict[int, tuple[list[Spans], list[Spans]]] = defaultdict(lambda: ([], []))
    for piece in pieces(path, Event):
        for thread, spans in _by_thread(piece.trace_events or [], "cpu_op", threads).items():
            parts[thread][0].append(_outermost(spans))
            parts[thread][1].append(
                _outermost(spans[spans.named(lambda name: "::" in name and "autograd" not in name)])
            )
    return {thread: [_outermost(Spans.join(level)) for level in levels] for thread, levels in parts.items()}


def _outermost(spans: Spans) -> Spans:
    spans = spans.in_order()
    return spans[spans.outermost()]


def _named(operators: dict[int, list[Spans]], thread_ids: Ints, start: Ints, end: Ints) -> Spans:
    names, name_ids = [NO_OPERATOR], np.zeros_like(start)
    for thread, levels in operators.items():
        for level in filter(len, levels):
            latest = np.searchsorted(level.start, start, side="right") - 1
            inside = (thread_ids == thread) & (latest >= 0) & (start <= level.end[latest])
            name_ids[inside] = len(names) + level.name_ids[latest[inside]]
            names += level.names
    return Spans.join([Spans(names, name_ids, start, end)])


def _stacks(path: Path, threads: dict[Thread, int], thread_ids: Ints, start: Ints, rows: Ints) -> list[Stack]:
    """The Python functions that were running at each allocation, which `with_stack` records."""
    order = np.argsort(start[rows])
    times, owners = start[rows][order], thread_ids[rows][order].tolist()
    frames: list[list[tuple[int, int, str]]] = [[] for _ in rows]
    for piece in pieces(path, Event):
        for thread, calls in _by_thread(piece.trace_events or [], "python_function", threads).items():
            low, high = np.searchsorted(times, calls.start), np.searchsorted(times, calls.end, side="right")
            for call in np.flatnonzero(low < high).tolist():
                frame = -int(calls.start[call]), int(calls.end[call]), calls.name(call)
                for position in range(low[call], high[call]):
                    if owners[position] == thread:
                        frames[order[position]].append(frame)
    return [tuple(name for _, _, name in sorted(some)) for some in frames]
