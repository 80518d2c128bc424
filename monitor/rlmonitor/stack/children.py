"""Processes that must not outlive `up`.

Each leads a process group of its own. If `up` is killed, a watchdog (this module, run as a program) sees its
pipe close and stops them. If the watchdog is killed too, the next `up` or `down` finds them in a file.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
import psutil

from rlmonitor.collector import processes
from rlmonitor.settings.home import Home

_GRACE_SECONDS = 20


class Child(msgspec.Struct, frozen=True):
    pid: int
    born: float
    pid_space: str

    def is_alive(self) -> bool:
        return processes.runs_here(self)

    def has_ended(self) -> bool:
        """A process reads as dead once its first thread is, but keeps its port until the last one is."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() > 1:
                return False
        return not self.is_alive()


class Children:
    """Enter it only while owning the home."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._started: dict[Child, subprocess.Popen[bytes]] = {}
        self._watchdog: subprocess.Popen[bytes] | None = None
        self.closing = threading.Event()

    def __enter__(self) -> "Children":
        stop_leftovers(self._home)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.closing.set()
        _stop(list(self._started))
        _list_path(self._home).unlink(missing_ok=True)
        for process in self._started.values():
            process.poll()
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], output: IO[bytes] | None = None
    ) -> subprocess.Popen[bytes] | None:
        """None once `up` is stopping."""
        with self._lock:
            if self.closing.is_set():
                return None
            self._watchdog = self._watchdog or subprocess.Popen(
                [sys.executable, "-m", __name__], stdin=subprocess.PIPE, bufsize=0, start_new_session=True
            )
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
            self._started = {child: each for child, each in self._started.items() if each.returncode is None}
            with suppress(psutil.NoSuchProcess):
                self._started[Child(process.pid, processes.birth_of(process.pid), processes.pid_space())] = process
            listed = msgspec.json.encode(list(self._started)) + b"\n"
            with suppress(BrokenPipeError):
                assert self._watchdog.stdin
                self._watchdog.stdin.write(listed)
            with suppress(OSError):  # on a full disk, the watchdog still knows
                _list_path(self._home).write_bytes(listed)
            return process


def stop_leftovers(home: Home) -> int:
    """Stops what a killed `up` left running, and says how many there were."""
    try:
        children = msgspec.json.decode(_list_path(home).read_bytes(), type=list[Child])
    except (FileNotFoundError, msgspec.DecodeError):
        return 0
    return _stop(children)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _stop(children: Sequence[Child]) -> int:
    living = [child for child in children if child.is_alive()]
    descendants = []  # Ray's workers leave the group
    for child in living:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(child.pid)
            descendants += process.children(recursive=True)
            process.terminate()
    _wait_for(living, _GRACE_SECONDS)
    for child in living:
        kill_group(child.pid)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    _wait_for(living, 5)
    return len(living)


def _wait_for(children: Sequence[Child], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not all(child.has_ended() for child in children) and time.monotonic() < deadline:
        time.sleep(0.02)


def _list_path(home: Home) -> Path:
    return home.root / "children.json"


def _watch() -> None:
    children: list[Child] = []
    for line in sys.stdin.buffer:
        children = msgspec.json.decode(line, type=list[Child])
    _stop(children)


if __name__ == "__main__":
    _watch()
