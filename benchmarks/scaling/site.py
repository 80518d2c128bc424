"""A server with runs of one size, and what it spends on a piece of work. It reads /proc, so it needs Linux."""

import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.costs import Cost
from rlmonitor.stack.programs import PROGRAMS
from tests.support.server import Server

SCRATCH = "scratch/run"  # removed after each measurement
SPARE_MEGABYTES = 20


class Site:
    def __init__(self, folder: Path, scale: int) -> None:
        self.scale, self.files, self.scratch = scale, folder / "files", folder / "scratch"
        self.files.mkdir(parents=True, exist_ok=True)
        switches = {f"RLMONITOR_STACK__{each.name.upper()}__ENABLED": "false" for each in PROGRAMS}
        self.server = Server(folder / "home", RLMONITOR_LINGER_SECONDS="1", **switches)

    def restart(self) -> None:
        self.server.stop()
        self.server.start()
        self._at_start = resident_megabytes(self.server.process.pid)

    def tidy(self) -> None:
        """Memory that the server has kept would hide the next peak, so past a little it starts again."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        self.server.http.delete("/api/v1/runs", params={"run": SCRATCH, "force": True})
        if resident_megabytes(self.server.process.pid) > self._at_start + SPARE_MEGABYTES:
            self.restart()

    def made(self, name: str, make: Callable[[Path, int], object]) -> Path:
        """A file or a folder, which is made once."""
        if not (done := self.files / f"{name}.done").exists():
            make(self.files / name, self.scale)
            done.touch()
        return self.files / name

    def with_server(self, work: Callable[[], Cost]) -> Cost:
        """Adds the server's CPU time, and how far its memory rose."""
        pid = self.server.process.pid
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak
        cpu, resident = cpu_seconds(pid), resident_megabytes(pid)
        own = work()
        rise = max(0, peak_megabytes(pid) - resident)
        return Cost(own.seconds, own.cpu_seconds + cpu_seconds(pid) - cpu, own.megabytes + rise)


@dataclass(frozen=True)
class Entry:
    covers: str  # the command, the route or the page
    variant: str
    measure: Callable[[Site], Cost]
    target_ms: int | None = None  # by the clock, at the large size

    @property
    def name(self) -> str:
        return f"`{self.covers}`, {self.variant}" if self.variant else f"`{self.covers}`"


def resolved(value, site: Site):
    """The tables give a value that depends on the site as a function of it."""
    return value(site) if callable(value) else value


def cpu_seconds(pid: int) -> float:
    """From the process's own clock, as `clock_getcpuclockid` names it. psutil's counts in steps of 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def resident_megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 1e6


def peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
