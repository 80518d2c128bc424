"""Ascend's database export, which is the one that verl asks for."""

from bisect import bisect_right
from functools import partial
from pathlib import Path

import numpy as np

from rlmonitor.profiles.database import Database, open_database
from rlmonitor.profiles.formats.ascend.names import RECORD_COMPONENTS, by_operation
from rlmonitor.profiles.recordings import BEFORE_CAPTURE, NEVER, NO_SAMPLES, Activity, Allocations, Samples, Stack
from rlmonitor.profiles.sources import Source
from rlmonitor.profiles.spans import NO_SPANS, Ints, Spans, ints
from rlmonitor.schema.errors import BadInput

MSTX_API = 50004


def _text(column: str) -> str:
    return f"(SELECT value FROM STRING_IDS WHERE id = {column})"


def _require_ascend(database: Database) -> None:
    if not database.has("STRING_IDS"):
        raise BadInput("not an export from torch_npu's profiler: it has no STRING_IDS table")


def _rank(database: Database) -> int | None:
    query = "SELECT min(CAST(rankId AS INTEGER)) FROM RANK_DEVICE_MAP WHERE rankId >= 0"
    return database.execute(query).fetchone()[0] if database.has("RANK_DEVICE_MAP") else None


def read_timeline(source: Source) -> list[Activity]:
    with open_database(source.path) as database:
        _require_ascend(database)

        def spans(name: str, *tables: str, where: str = "1") -> Spans:
            query = f"SELECT {_text(name)}, startNs, endNs FROM {' JOIN '.join(tables)}"
            join = " USING (globalTaskId)" if len(tables) > 1 else ""
            return database.spans(f"{query}{join} WHERE endNs > 0 AND {where}") if database.has(*tables) else NO_SPANS

        kernels = spans("name", "TASK", "COMPUTE_TASK_INFO")
        collectives = by_operation(spans("opName", "COMMUNICATION_OP"))
        ranges = spans("message", "MSTX_EVENTS")
        session = "SELECT '', startTimeNs, endTimeNs FROM SESSION_TIME_INFO WHERE endTimeNs > startTimeNs"
        return [
            Activity(
                worker=source.worker(rank=_rank(database)),
                ranges=ranges if len(ranges) else spans("name", "PYTORCH_API", where=f"type = {MSTX_API}"),
                kernels=[kernels, collectives],
                compute=[kernels],
                communication=[collectives],
                recorded=database.spans(session)
                if database.has("SESSION_TIME_INFO") and not len(kernels)
                else NO_SPANS,
            )
        ]


def read_memory(source: Source) -> list[Allocations]:
    with open_database(source.path) as database:
        _require_ascend(database)
        tables = [table for table in ("OP_MEMORY", "MEMORY_RECORD") if database.has(table)]
        devices = {row[0] for table in tables for row in database.execute(f"SELECT DISTINCT deviceId FROM {table}")}
        found = []
        for device in sorted(devices, key=str):
            blocks, sizes = _blocks(database, device)
            worker = source.worker(rank=_rank(database), device=f"NPU:{device}")
            stacks = partial(_stacks, source.path, blocks)
            found.append(Allocations(worker, blocks, sizes, *_record(database, device), stacks))
        return found


def _blocks(database: Database, device: int) -> tuple[Spans, Ints]:
    if not database.has("OP_MEMORY"):
        return NO_SPANS, ints([])
    rows = "FROM OP_MEMORY WHERE deviceId IS ? ORDER BY rowid"
    lifetime = f"coalesce(allocationTime, {BEFORE_CAPTURE}), coalesce(releaseTime, {NEVER})"
    blocks = database.spans(f"SELECT {_text('name')}, {lifetime} {rows}", device)
    return blocks, ints([size for (size,) in database.execute(f"SELECT abs(coalesce(size, 0)) {rows}", [device])])


def _record(database: Database, device: int) -> tuple[Samples, Samples]:
    query = (
        "SELECT timestamp, totalAllocated, coalesce(totalReserved, 0) FROM MEMORY_RECORD "
        f"WHERE deviceId IS ? AND {_text('component')} = ? AND timestamp + totalAllocated IS NOT NULL"
    )
    for component in RECORD_COMPONENTS if database.has("MEMORY_RECORD") else ():
        time, allocated, reserved = np.fromiter(database.execute(query, [device, component]), (np.int64, 3)).T
        if len(time):
            return Samples(time, allocated), Samples(time, reserved)
    return NO_SAMPLES, NO_SAMPLES


def _stacks(path: Path, blocks: Spans, rows: Ints) -> list[Stack]:
    """A block's stack is that of the last operator of its name to start no later than the allocation."""
    with open_database(path) as database:
        if not database.has("PYTORCH_API", "PYTORCH_CALLCHAINS"):
            return [()] * len(rows)
        calls: dict[str, list[tuple[int, int]]] = {blocks.name(row): [] for row in rows.tolist()}
        query = f"SELECT {_text('name')}, 0 + startNs, callchainId FROM PYTORCH_API WHERE callchainId >= 0 ORDER BY 2"
        for name, start, chain in database.execute(query):
            if name in calls:
                calls[name].append((start, chain))
        chains = []
        for row in rows.tolist():
            same = calls[blocks.name(row)]
            begun = bisect_right(same, (int(blocks.start[row]), NEVER))
            chains.append(same[begun - 1][1] if begun else -1)
        frames: dict[int, list[str]] = {chain: [] for chain in chains}
        for chain, frame in database.execute(
            f"SELECT id, {_text('stack')} FROM PYTORCH_CALLCHAINS WHERE id IN ({', '.join(map(str, frames))}) "
            "ORDER BY stackDepth"
        ):
            frames[chain].append(str(frame))
        return [tuple(frames[chain]) for chain in chains]
