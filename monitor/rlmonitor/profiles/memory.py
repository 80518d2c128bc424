"""Memory over time, what was live at its peak, and the blocks behind it."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from rlmonitor.profiles.batch import Runner, nothing_found
from rlmonitor.profiles.damage import Unreadable, attempt
from rlmonitor.profiles.discovery import discover, name_under
from rlmonitor.profiles.recordings import BEFORE_CAPTURE, NEVER, Allocations, Samples, Stack
from rlmonitor.profiles.results import Block, Curve, DeviceMemory, Memory, OperatorBytes, Skipped
from rlmonitor.profiles.sources import EVERYTHING, Selection, Source
from rlmonitor.profiles.spans import Ints, Mask, ints

CURVE_SLICES = 300
MOST_OPERATORS = 100
BLOCKS_IN_ALL = 20_000
LEAST_BLOCKS, MOST_BLOCKS = 50, 2000


def analyse_memory(
    path: Path, selection: Selection = EVERYTHING, runner: Runner | None = None, *, blocks: int | None = None
) -> Memory:
    """`blocks` is how many to list for each device: 0 for all, None for as many as keep the result small."""
    found = discover(path)
    sources = [source for source in found.sources if source.memory and selection.may_have(source)]
    if blocks is None:
        blocks = min(max(BLOCKS_IN_ALL // max(len(sources), 1), LEAST_BLOCKS), MOST_BLOCKS)
    read, skipped = (runner or Runner()).read(found, sources, partial(_read, root=found.root, most_blocks=blocks))
    devices = [device for _, (some, _) in read for device in some if selection.has(device)]
    skipped += [problem for _, (_, problems) in read for problem in problems]
    if not devices:
        wanted = "memory data (the profiler records it with profile_memory=True; in verl, add memory to `contents`)"
        raise nothing_found(found, wanted, skipped, filtered=selection != EVERYTHING)
    without = sum(not some for _, (some, _) in read)
    return Memory(
        devices=sorted(devices, key=lambda device: (device.order(), device.start_ns)),
        skipped=skipped,
        notes=[f"{without} of {len(read)} files have no memory events."] if without else [],
    )


def _read(source: Source, *, root: Path, most_blocks: int) -> tuple[list[DeviceMemory], list[Skipped]]:
    assert source.memory
    path = name_under(root, source.path)
    devices, problems = [], dict[Path, str]()
    for allocations in source.memory(source):
        problems.update(allocations.unread)
        if summary := summarise(allocations, path, most_blocks):
            device, rows = summary
            stacks = attempt(partial(allocations.stacks, rows)) if len(rows) else []
            if isinstance(stacks, Unreadable):
                problems[allocations.stacks_path or source.path] = f"{stacks.reason}; blocks have no call stacks"
            else:
                _attach(stacks, device)
            devices.append(device)
    return devices, [Skipped(name_under(root, file), reason) for file, reason in problems.items()]


def summarise(allocations: Allocations, path: str, most_blocks: int) -> tuple[DeviceMemory, Ints] | None:
    """The device with no stacks yet, and the rows of the blocks that it lists. None if nothing has a time."""
    blocks, sizes = allocations.blocks, allocations.sizes
    moments = np.concatenate([blocks.start, blocks.end, allocations.allocated.time])
    moments = moments[np.abs(moments) != NEVER]
    if not len(moments):
        return None
    first, last = int(moments.min()), int(moments.max())
    in_blocks = _running_sum(allocations, first)
    allocated = _by_time(allocations.allocated) if len(allocations.allocated.time) else in_blocks
    peak = int(allocated.bytes.argmax())
    peak_ns, peak_bytes = int(allocated.time[peak]), int(allocated.bytes[peak])
    live = (blocks.start <= peak_ns) & (peak_ns < blocks.end)
    rows = _largest(sizes, live, most_blocks or len(sizes))
    device = DeviceMemory(
        **msgspec.structs.asdict(allocations.worker),
        path=path,
        start_ns=first,
        end_ns=last,
        peak_ns=peak_ns,
        peak_allocated_bytes=peak_bytes,
        peak_reserved_bytes=int(allocations.reserved.bytes.max()) if len(allocations.reserved.bytes) else None,
        untracked_bytes=max(peak_bytes - int(sizes[live].sum()), 0),
        unreleased_blocks=int((blocks.end == NEVER).sum()),
        unreleased_bytes=int(sizes[blocks.end == NEVER].sum()),
        allocated=thin(allocated),
        reserved=thin(_by_time(allocations.reserved)),
        in_blocks=thin(in_blocks),
        at_peak=_by_operator(allocations, live),
        blocks=[_block(allocations, row, bool(live[row])) for row in rows.tolist()],
        blocks_omitted=len(sizes) - len(rows),
        stacks=[],
    )
    return device, rows


def _largest(sizes: Ints, live: Mask, count: int) -> Ints:
    """The largest blocks, with up to half the places held for those live at the peak."""
    order = np.argsort(-sizes, kind="stable")
    held = live[order] & (np.cumsum(live[order]) <= (count + 1) // 2)
    return ints(order[held | (np.cumsum(~held) <= count - held.sum())])


def _block(allocations: Allocations, row: int, live_at_peak: bool) -> Block:
    start, end = int(allocations.blocks.start[row]), int(allocations.blocks.end[row])
    lifetime = None if start == BEFORE_CAPTURE else start, None if end == NEVER else end
    return Block(allocations.blocks.name(row), int(allocations.sizes[row]), *lifetime, live_at_peak, None)


def _attach(stacks: list[Stack], device: DeviceMemory) -> None:
    numbers: dict[Stack, int] = {}
    for block, stack in zip(device.blocks, stacks, strict=True):
        block.stack = numbers.setdefault(stack, len(numbers)) if stack else None
    device.stacks = [list(stack) for stack in numbers]


def _by_time(samples: Samples) -> Samples:
    order = np.argsort(samples.time, kind="stable")
    return Samples(samples.time[order], samples.bytes[order])


def _running_sum(allocations: Allocations, first: int) -> Samples:
    blocks, sizes = allocations.blocks, allocations.sizes
    released = blocks.end != NEVER
    time = np.maximum(np.concatenate([[first], blocks.start, blocks.end[released]]), first)
    time, change = _by_time(Samples(time, np.concatenate([[0], sizes, -sizes[released]])))
    settled = np.append(time[1:] != time[:-1], True)  # after all the changes of one moment
    return Samples(time[settled], np.cumsum(change)[settled])


def thin(samples: Samples) -> Curve:
    """Keeps the lowest, the highest and the last point of each slice of time."""
    time, values = samples
    if len(time) > 3 * CURVE_SLICES:
        edges = time[0] + ints(np.linspace(0, time[-1] - time[0], CURVE_SLICES + 1)[:-1])
        bounds = sorted({*np.searchsorted(time, edges).tolist(), len(time)})
        keep = {0}
        for low, high in pairwise(bounds):
            keep |= {low + int(values[low:high].argmin()), low + int(values[low:high].argmax()), high - 1}
        time, values = time[sorted(keep)], values[sorted(keep)]
    return Curve(time.tolist(), values.tolist())


def _by_operator(allocations: Allocations, live: Mask) -> list[OperatorBytes]:
    name_ids = allocations.blocks.name_ids[live]
    counts, sums = np.bincount(name_ids), np.bincount(name_ids, allocations.sizes[live])
    top = [name_id for name_id in np.argsort(-sums, kind="stable")[:MOST_OPERATORS].tolist() if counts[name_id]]
    return [OperatorBytes(allocations.blocks.names[one], int(counts[one]), int(sums[one])) for one in top]
