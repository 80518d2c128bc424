"""The files that commands read. Each takes where to put them, and the scale."""

import hashlib
import random
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.log_reading import VERL_KEYS, random_steps
from benchmarks.products import KEYS
from benchmarks.profile_traces import write_torch
from benchmarks.rollout_store import rollout_steps
from benchmarks.scaling.site import SCRATCH
from rlmonitor.collector.spool import Spool
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.rollouts.jsonl import rollout_line
from rlmonitor.rollouts.packing import unpack_rollout
from rlmonitor.schema.records import Batch, End, Job, Process, Start, Steps
from rlmonitor.schema.wire import Priority, pack
from rlmonitor.stack.programs import PROGRAMS
from tests.importers.logs import writers
from tests.profiles import files as profiler
from tests.stack import stand_ins
from tests.web.rollout_runs import long_group


def log(path: Path, scale: int) -> None:
    path.write_bytes(writers.verl_console(islice(random_steps(VERL_KEYS), 2000 * scale)))


def rollouts(path: Path, scale: int) -> None:
    with path.open("w") as file:
        for step in rollout_steps(5000 * scale, words=60, step_size=250):
            file.writelines(rollout_line(unpack_rollout(each), step=step.step) for each in step.rollouts)


def batch(path: Path, scale: int) -> None:
    group = long_group(1000, 16)
    with path.open("w") as file:
        for number in range(16 * scale):
            file.writelines(rollout_line(to_rollout(each | {"group": number}), step=1) for each in group)


def scalar_batches(steps: int) -> list[Batch]:
    """A whole run, in batches of ten steps."""
    sender, cells = Process(id="driver", leader=True), np.random.default_rng(0).normal(1, 0.05, (10, len(KEYS)))
    blocks = (Steps(KEYS, list(range(at, at + 10)), [1] * 10, cells.tobytes()) for at in range(0, steps, 10))
    contents = [{"start": Start()}, *({"steps": [each]} for each in blocks), {"end": End(time_ns=2)}]
    return [Batch(sender=sender, sequence=number, **each) for number, each in enumerate(contents)]


def spool(path: Path, scale: int) -> None:
    made = Spool.create(path, "job", Job(run=SCRATCH, id="job", started_ns=1))
    for each in scalar_batches(10_000 * scale):
        made.append([pack(each, Priority.STEPS if each.steps else Priority.LIFECYCLE)])
    made.close()


def traces(path: Path, scale: int) -> None:
    for rank in range(8 * scale):
        write_torch(path, "actor_update", rank, 10**9, 4 * 10**6)


def memory_trace(path: Path, scale: int) -> None:
    """A thousand blocks are live at a time."""
    events, sizes = [], [512 * (1 + block % 97) for block in range(10_000 * scale)]
    allocated = 0
    for block, size in enumerate(sizes):
        events.append(profiler.span("cpu_op", f"aten::op_{block % 50}", 10 * block, 4))
        events.append(profiler.memory_event(10 * block + 1, block, size, allocated := allocated + size))
        if (old := block - 1000) >= 0:
            events.append(profiler.memory_event(10 * block + 5, old, -sizes[old], allocated := allocated - sizes[old]))
    profiler.torch_trace(path / "trace.json", events, rank=0)


def expert_dumps(path: Path, scale: int) -> None:
    loads = np.random.default_rng(0)
    for rank in range(8 * scale):
        for call in range(3 * 48):
            if call % 3 == 0:  # each layer multiplies three times
                tokens = loads.integers(0, 500, 128).tolist()
            profiler.group_list(path, tokens, call, rank=rank)


def archives(path: Path, scale: int) -> None:
    """Each holds a script that gives a version, and padding in files of 100 kB that deflates by half."""
    path.mkdir(exist_ok=True)
    padding = [
        (f"top/public/{each}", random.Random(each).randbytes(50_000).hex().encode()) for each in range(100 * scale)
    ]
    for program in PROGRAMS:
        script = f"top/{program.in_archive}", f"#!/bin/sh\necho {program.name} version 1\n".encode()
        (path / f"{program.name}.tar.gz").write_bytes(stand_ins.pack(script, *padding))


def archive_settings(folder: Path, url: str) -> dict[str, object]:
    sums = {each: hashlib.sha256((folder / f"{each.name}.tar.gz").read_bytes()).hexdigest() for each in PROGRAMS}
    return {each.name: {"url": f"{url}/{each.name}.tar.gz", "sha256": sums[each]} for each in PROGRAMS}
