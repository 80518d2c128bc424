"""Ascend's two memory sheets, with the columns of 2023 or today's."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from rlmonitor.profiles.damage import Unreadable, attempt
from rlmonitor.profiles.formats.ascend import trace_view
from rlmonitor.profiles.formats.ascend.names import RECORD_COMPONENTS
from rlmonitor.profiles.formats.ascend.sheet import Rows, read_sheet
from rlmonitor.profiles.recordings import BEFORE_CAPTURE, NEVER, Allocations, Samples, Stack
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.spans import Ints, Mask, Spans, ints
from rlmonitor.schema.errors import BadInput

BLOCKS = "operator_memory.csv"
RECORD = "memory_record.csv"

# Without a record, the totals noted beside each block serve. `cann::` blocks come from the graph engine's pool.
_CURVES = (*RECORD_COMPONENTS, "blocks", "cann blocks")


@dataclass
class Device:
    blocks: list[Spans] = field(default_factory=list)
    sizes: list[Ints] = field(default_factory=list)
    totals: dict[tuple[str, str], list[Samples]] = field(default_factory=lambda: defaultdict(list))

    def curve(self, measure: str) -> Samples:
        name = next((name for name in _CURVES if self.totals[name, "Allocated"]), "")
        parts = self.totals[name, measure]
        return Samples(_joined([part.time for part in parts]), _joined([part.bytes for part in parts]))


def _joined(parts: list[Ints]) -> Ints:
    return np.concatenate([ints([]), *parts])


def read_memory(source: Source) -> list[Allocations]:
    trace, record = source.path.with_name(trace_view.NAME), source.path.with_name(RECORD)
    devices: dict[str, Device] = defaultdict(Device)
    unread: tuple[tuple[Path, str], ...] = ()
    if source.path == record:
        devices = _read_record(record)
    else:
        if record.exists():
            recorded = attempt(partial(_read_record, record))
            if isinstance(recorded, Unreadable):
                unread = ((record, recorded.reason),)
            else:
                devices = recorded
        for rows in read_sheet(source.path, ["Name", "Size(KB)", "Allocation Time(us)"]):
            _add_blocks(rows, devices)
    found = []
    for name, device in sorted(devices.items()):
        blocks, sizes = _settle_frees(Spans.join(device.blocks), _joined(device.sizes))
        curves = device.curve("Allocated"), device.curve("Reserved")
        stacks = partial(_stacks, trace, blocks)
        found.append(Allocations(source.worker(device=name or None), blocks, sizes, *curves, stacks, trace, unread))
    return found


def _read_record(path: Path) -> dict[str, Device]:
    devices: dict[str, Device] = defaultdict(Device)
    for rows in read_sheet(path, ["Component", "Timestamp(us)", "Total Allocated(MB)"]):
        components = np.array([component.upper() for component in rows.text("Component")])
        curves = {name: components == name for name in RECORD_COMPONENTS}
        _add_totals(rows, devices, curves, rows.times("Timestamp(us)", NEVER), "Total")
    return devices


def _by_device(rows: Rows) -> dict[str, Mask]:
    names = np.array([name.upper() for name in rows.text("Device Type")])
    return {name: names == name for name in set(names.tolist())}


def _add_blocks(rows: Rows, devices: dict[str, Device]) -> None:
    start, end = rows.times("Allocation Time(us)", BEFORE_CAPTURE), rows.times("Release Time(us)", NEVER)
    blocks, sizes = Spans.of(rows.text("Name"), start, end), rows.amounts("Size(KB)", 2**10)
    if np.isnan(sizes).any():
        raise BadInput("column Size(KB): a cell is empty")
    for name, mine in _by_device(rows).items():
        devices[name].blocks.append(blocks[mine])
        devices[name].sizes.append(ints(sizes[mine]))
    cann = blocks.named(lambda name: name.startswith("cann::"))
    for times, moment in (start, "Allocation"), (end, "Release"):
        _add_totals(rows, devices, {"blocks": ~cann, "cann blocks": cann}, times, f"{moment} Total")


def _add_totals(rows: Rows, devices: dict[str, Device], curves: dict[str, Mask], times: Ints, title: str) -> None:
    owners = _by_device(rows)
    for measure in "Allocated", "Reserved":
        totals = rows.amounts(f"{title} {measure}(MB)", 2**20)
        given = ~np.isnan(totals) & (np.abs(times) != NEVER)
        for name, mine in owners.items():
            for curve, chosen in curves.items():
                if (keep := given & mine & chosen).any():
                    devices[name].totals[curve, measure].append(Samples(times[keep], ints(totals[keep])))


def _settle_frees(blocks: Spans, sizes: Ints) -> tuple[Spans, Ints]:
    """A negative size is a release: of an open block with its name and size, or else of one older than the capture."""
    frees = sizes < 0
    if not frees.any():
        return blocks, sizes
    start, end, keep = blocks.start.copy(), blocks.end.copy(), np.ones(len(sizes), dtype=bool)
    moment = np.where(end == NEVER, start, end)
    still_open: dict[tuple[int, int], list[int]] = defaultdict(list)
    for row in sorted(np.flatnonzero(frees | (end == NEVER)).tolist(), key=lambda row: moment[row]):
        same = still_open[blocks.name_ids[row], abs(sizes[row])]
        if not frees[row]:
            same.append(row)
        elif same:
            end[same.pop()], keep[row] = moment[row], False
        else:
            start[row], end[row] = BEFORE_CAPTURE, moment[row]
    return Spans(blocks.names, blocks.name_ids, start, end)[keep], np.abs(sizes[keep])


def _stacks(trace: Path, blocks: Spans, rows: Ints) -> list[Stack]:
    return trace_view.call_stacks(trace, blocks[rows]) if trace.exists() else [()] * len(rows)
