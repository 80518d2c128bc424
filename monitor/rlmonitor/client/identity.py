"""Who this process is, and which launch it belongs to."""

import os
import re
import secrets
import socket
import time

from rlmonitor.client import ray_state
from rlmonitor.client.values import to_text
from rlmonitor.collector.processes import birth_of, pid_space
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import NAME_CHARS
from rlmonitor.schema.records import DRIVER, Job, Process

# For each launcher: the variables with the rank and the number of ranks, and those that its ranks have in common.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", ("TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT")),
    ("SLURM_PROCID", "SLURM_NTASKS", ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT")),
)


def new_job(project: object, name: object) -> Job:
    parts = [re.sub(r"[\x00-\x1f]", " ", to_text(part)).strip() for part in (project, name) if part is not None]
    if len(parts) < 2 or not all(parts):
        raise BadInput("a run needs a project and a name")
    run = f"{parts[0].lstrip('/')[: NAME_CHARS // 2] or '_'}/{parts[1]}"[:NAME_CHARS]
    rank, group = _launch()
    return Job(run=run, id=secrets.token_hex(8), started_ns=time.time_ns(), rank=rank or 0, group=group)


def this_process(*, leader: bool, forked: bool) -> Process:
    return Process(
        id=secrets.token_hex(8),
        host=socket.gethostname(),
        pid=os.getpid(),
        lane=default_lane(leader=leader, forked=forked),
        leader=leader,
        rank=_launch()[0] or 0,
        pid_space=pid_space(),
        born=birth_of(os.getpid()),
    )


def default_lane(*, leader: bool, forked: bool) -> str:
    if (rank := _launch()[0]) is not None and not forked:
        return f"rank_{rank}"
    if leader or (ray_state.connected() and not ray_state.in_worker()):
        return DRIVER
    return f"worker_{socket.gethostname()}_{os.getpid()}"


def _launch() -> tuple[int | None, str | None]:
    # Ray's workers inherit the Slurm variables of their node's `ray start`, which say nothing about them.
    for rank, size, shared in _LAUNCHERS[:1] if ray_state.in_worker() else _LAUNCHERS:
        if os.environ.get(rank, "").isdecimal() and os.environ.get(size, "1") != "1":
            group = "/".join([rank, *(os.environ.get(variable, "") for variable in shared)])
            return int(os.environ[rank]), group[:NAME_CHARS]
    return None, None
