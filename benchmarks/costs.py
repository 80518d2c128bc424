"""What a command costs, as a whole process."""

import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: Sequence[str | Path], output: Path, environment: dict[str, str] | None = None) -> Cost:
    """Memory is the highest sum, over the command's processes, of their resident sizes."""
    peak, began, used = 0, time.perf_counter(), _cpu_of_ended_children()
    with output.open("wb") as stdout, output.with_suffix(".log").open("wb") as stderr:
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, cwd=output.parent, env=environment)
        root, children = psutil.Process(process.pid), []
        for turn in count(1):
            time.sleep(0.01)
            if process.poll() is not None:
                break
            with suppress(psutil.Error):
                children = children if turn % 10 else root.children(recursive=True)  # finding them is slow
                peak = max(peak, sum(one.memory_info().rss for one in [root, *children] if one.is_running()))
    if process.returncode:
        sys.exit(f"{command} failed:\n{output.with_suffix('.log').read_text()[-2000:]}")
    return Cost(time.perf_counter() - began, _cpu_of_ended_children() - used, peak / 1e6)


def _cpu_of_ended_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
