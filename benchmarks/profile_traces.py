"""Writes large torch and Ascend traces whose breakdown is known.

The mix of events follows real captures: about one event in ten is a kernel, and the rest is host work and flows.
"""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from isal import igzip

EPOCH_NS = 1_780_000_000 * 10**9
OPERATORS = ["mm", "add", "mul", "silu", "copy_", "softmax", "rms_norm", "embedding", "view", "transpose"]
TEMPLATE = "void at::native::vectorized_elementwise_kernel<4, at::native::{0}_functor<c10::BFloat16>, char*>(int)"


@dataclass
class Totals:
    compute_ns: int = 0
    communication_ns: int = 0
    idle_ns: int = 0


@dataclass
class Launch:
    number: int
    operator: str
    start: int
    duration: int
    idle_before: int
    collective: bool


def launches(seed: int, start: int, totals: Totals) -> Iterator[Launch]:
    chance = random.Random(seed)
    now = start
    for number in range(10**9):
        idle, collective = chance.randrange(1000, 30_000) if number else 0, number % 40 == 39
        duration = chance.randrange(2000, 2_000_000 if collective else 200_000)
        totals.idle_ns += idle
        totals.communication_ns += duration * collective
        totals.compute_ns += duration * (not collective)
        yield Launch(number, chance.choice(OPERATORS), now + idle, duration, idle, collective)
        now += idle + duration


def us(ns: int) -> str:
    return f"{ns // 1000}.{ns % 1000:03d}"


def torch_event(cat: str, name: str, pid: int, start: int, duration: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{cat}", "name": "{name}", "pid": {pid}, "tid": {pid or 7},\n'
        f'    "ts": {us(start)}, "dur": {us(duration)},\n    "args": {{\n      {args}\n    }}\n  }}'
    )


def torch_events(launch: Launch) -> list[str]:
    number, host = launch.number, launch.start - 9000
    kernel = "ncclDevKernel_AllGather_RING_LL(ncclDevComm*)" if launch.collective else TEMPLATE.format(launch.operator)
    ids = f'"External id": {number}, "Sequence number": {number // 3}, "Fwd thread id": 0, "Ev Idx": {number * 4}'
    link = f'"External id": {number}, "cbid": 211, "correlation": {number}'
    shape = (
        f'"External id": {number}, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {number}, '
        '"registers per thread": 32, "shared memory": 0, "blocks per SM": 7.75, "warps per SM": 31.03, '
        '"grid": [1024, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 48'
    )
    flow = f'"id": {number}, "pid": 4100, "tid": 4100, "ts": {us(host)},\n    "cat": "ac2g", "name": "ac2g"'
    return [
        *(torch_event("cpu_op", f"aten::{launch.operator}", 4100, host + n, 8000 - 9 * n, ids) for n in range(4)),
        torch_event("cuda_runtime", "cudaStreamIsCapturing", 4100, host + 500, 700, link),
        torch_event("cuda_runtime", "cudaLaunchKernel", 4100, host + 2000, 4100, link),
        *(f'  {{\n    "ph": "{phase}", {flow}\n  }}' for phase in "sff"),
        torch_event("kernel", kernel, 0, launch.start, launch.duration, shape),
    ]


def ascend_event(name: str, pid: int, start: int, duration: int, rest: str) -> str:
    return (
        f'{{"name": "{name}", "pid": {pid}, "tid": 2, "ts": "{us(start)}", "dur": {us(duration)}, {rest}, "ph": "X"}}'
    )


def ascend_events(launch: Launch) -> list[str]:
    number, start, duration, host = launch.number, launch.start, launch.duration, launch.start - 9000
    operator = '"cat": "cpu_op", "args": {"Sequence number": -1, "Fwd thread id": 0}'
    queue = f'"cat": "enqueue", "args": {{"correlation_id": {number}}}'
    api = f'"args": {{"Thread Id": 4100, "Mode": "ACL_OP", "level": "acl", "item_id": "0", "connection_id": {number}}}'
    task = (
        '"args": {"Model Id": 4294967295, "Task Type": "AI_CORE", "Physic Stream Id": 2, '
        f'"Task Id": {number % 65536}, "Batch Id": 0, "Subtask Id": 4294967295, "connection_id": {number}}}'
    )
    flow = f'"bp": "e", "name": "torch_to_npu", "id": {start}, "pid": 4100, "tid": 2, "ts": "{us(host)}"'
    events = [
        *(ascend_event(f"aten::{launch.operator}", 4100, host + n, 8000 - 9 * n, operator) for n in range(4)),
        *(ascend_event(name, 4100, host, 2200, queue) for name in ("Enqueue", "Dequeue")),
        *(ascend_event(name, 9001, host, 1300, api) for name in ("Node@launch", "AscendCL@a", "AscendCL@b")),
        *(f'{{"ph": "{phase}", {flow}, "cat": "async_npu"}}' for phase in "sfsfsf"),
        ascend_event("Free", 9004, start - launch.idle_before, launch.idle_before, '"args": {}'),
    ]
    if launch.collective:
        events.append(ascend_event(f"hcom_allGather__586_{number}_1", 9003, start, duration, '"args": {"count": 4}'))
        parts = ["Communication", "Communication(Not Overlapped)"]
    else:
        events.append(ascend_event(f"aclnn_{launch.operator}_AiCore", 9002, start, duration, task))
        parts = ["Computing"]
    return events + [ascend_event(part, 9004, start, duration, '"args": {}') for part in parts]


def fill(file: IO[bytes], events: Callable[[Launch], list[str]], work: Iterator[Launch], size: int) -> int:
    """Writes about `size` bytes of events, each followed by a comma, and returns the time at which they end."""
    while True:
        launch = next(work)
        size -= file.write((",\n".join(events(launch)) + ",\n").encode())
        if size <= 0:
            return launch.start + launch.duration


def write_torch(root: Path, role: str, rank: int, start: int, size: int) -> Totals:
    totals, path = Totals(), root / role / f"prof_rank-{rank}_4100_120000.json.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"distributedInfo": {"backend": "nccl", "rank": rank, "world_size": 8}, "baseTimeNanoseconds": EPOCH_NS}
    with igzip.open(path, "wb") as file:
        file.write(f'{json.dumps(header)[:-1]},\n  "traceEvents": [\n'.encode())
        end = fill(file, torch_events, launches(start + rank, start, totals), size)
        stage = torch_event("user_annotation", role, 4100, start, end - start, '"Ev Idx": 0')
        file.write(f'{stage}\n  ],\n  "traceName": "trace.json"\n}}'.encode())
    return totals


def write_ascend(root: Path, role: str, rank: int, start: int, size: int) -> Totals:
    totals, capture = Totals(), root / role / f"host_{4100 + rank}_20260601120000_ascend_pt"
    (capture / "ASCEND_PROFILER_OUTPUT").mkdir(parents=True)
    info = dict.fromkeys(["config", "start_info", "end_info", "torch_npu_version", "cann_version"], "")
    (capture / f"profiler_info_{rank}.json").write_text(json.dumps({**info, "rank_id": rank}))
    processes = {4100: "Python", 9001: "CANN", 9002: "Ascend Hardware", 9003: "HCCL", 9004: "Overlap Analysis"}
    names = [{"name": "process_name", "pid": p, "tid": 0, "args": {"name": n}, "ph": "M"} for p, n in processes.items()]
    with (capture / "ASCEND_PROFILER_OUTPUT" / "trace_view.json").open("wb") as file:
        file.write(f"{json.dumps(names)[:-1]},".encode())
        end = fill(file, ascend_events, launches(start + rank, EPOCH_NS + start, totals), size)
        stage = ascend_event(
            role, 4100, EPOCH_NS + start, end - EPOCH_NS - start, '"args": {"event_type": "start/end"}'
        )
        file.write(f"{stage}]".encode())
    return totals
