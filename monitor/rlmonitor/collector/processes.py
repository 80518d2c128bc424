"""Identifies processes, and looks at them from outside: whether they live, and where they are stuck."""

import json
import os
import shutil
import socket
import subprocess
import sysconfig
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Protocol

import psutil

from rlmonitor.collector.marker import was_in_phase
from rlmonitor.schema.limits import TEXT_CHARS
from rlmonitor.schema.records import Process, ProcessReport
from rlmonitor.schema.wording import encodable

STACK_FRAMES = 60
_SPY_SECONDS = 4
_SPIES_AT_ONCE = 8


class Identified(Protocol):
    @property
    def pid(self) -> int: ...

    @property
    def born(self) -> float: ...

    @property
    def pid_space(self) -> str: ...


@cache
def pid_space() -> str:
    """Equal for two processes only if a pid means the same to both. Containers on one host differ."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}/{Path('/proc/self/ns/pid').stat().st_ino}/{os.getuid()}"
    except OSError:
        return f"{socket.gethostname()}/{os.getuid()}"


def birth_of(pid: int) -> float:
    return psutil.Process(pid).create_time() - psutil.boot_time()


def is_alive(pid: int, born: float) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE and abs(birth_of(pid) - born) < 2
    except (psutil.NoSuchProcess, ValueError, OverflowError):
        return False
    except psutil.AccessDenied:
        return True


def runs_here(process: Identified) -> bool:
    """False for one on another host or in another container, where its pid means something else."""
    return process.pid_space == pid_space() and is_alive(process.pid, process.born)


def describe_frame(function: str, file: str, line: int | None) -> str:
    return encodable(f"{function} ({file}:{line})")[-TEXT_CHARS:]


def inspect(processes: Sequence[Process], stacks: bool) -> list[ProcessReport]:
    """Reports on those of `processes` that can be seen from here."""
    living, reports = [], []
    for each in processes:
        if runs_here(each):
            living.append(each)
        elif each.pid_space == pid_space():
            reports.append(
                ProcessReport(process=each.id, dead=True, in_phase=was_in_phase(each.id), note="its pid is gone")
            )
    if stacks and living:
        deadline = time.monotonic() + _SPY_SECONDS
        with ThreadPoolExecutor(_SPIES_AT_ONCE) as pool:
            reports += pool.map(lambda process: _spy(process, deadline), living)
    return reports


def _spy(process: Process, deadline: float) -> ProcessReport:
    def failure(note: str) -> ProcessReport:
        return ProcessReport(process=process.id, note=note[:TEXT_CHARS])

    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if program is None:
        return failure("py-spy is not installed on its node")
    command = [program, "dump", "--nonblocking", "--json", "--pid", str(process.pid)]
    try:
        # Without a pause the stack can change under the reader, so a failed read gets another try.
        for _ in range(3):
            done = subprocess.run(command, capture_output=True, timeout=max(0.01, deadline - time.monotonic()))
            if done.returncode == 0:
                break
    except subprocess.TimeoutExpired:
        return failure(f"py-spy did not answer within {_SPY_SECONDS} s")
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        if "permission" in complaint.lower() or "not permitted" in complaint.lower():
            return failure("ptrace is denied: give the container SYS_PTRACE, or set kernel.yama.ptrace_scope to 0")
        return failure(f"py-spy failed: {complaint}")
    threads = json.loads(done.stdout)
    # It is silent because some thread holds the GIL. Failing that, the main thread says most.
    thread = max(threads, key=lambda each: (each["owns_gil"], each["os_thread_id"] == process.pid), default=None)
    frames = thread["frames"][:STACK_FRAMES] if thread else []
    stack = [describe_frame(frame["name"], frame["filename"], frame["line"]) for frame in reversed(frames)]
    return ProcessReport(process=process.id, stack=stack)
