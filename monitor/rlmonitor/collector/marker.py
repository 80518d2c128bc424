"""One byte of shared memory that says whether a process is inside a phase, and that outlives the process.

A heartbeat is up to a second old, so it can't tell a worker that died at work from one that was dismissed.
"""

import mmap
import os
from contextlib import suppress
from pathlib import Path

_FOLDER = Path("/dev/shm") if Path("/dev/shm").is_dir() else Path("/tmp")
_PREFIX = "rlmonitor-"
_KEEP_SECONDS = 600


def create_marker(process: str) -> mmap.mmap | None:
    with suppress(OSError):
        descriptor = os.open(_path(process), os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.write(descriptor, b"\0")  # a full disk fails here, and not with SIGBUS in the trainer
            return mmap.mmap(descriptor, 1)
        finally:
            os.close(descriptor)
    return None


def was_in_phase(process: str) -> bool | None:
    with suppress(OSError):
        return _path(process).read_bytes() == b"\1"
    return None


def renew_marker(process: str) -> None:
    with suppress(OSError):
        os.utime(_path(process))


def remove_marker(process: str) -> None:
    with suppress(OSError):
        _path(process).unlink()


def remove_old_markers(own: str) -> None:
    """Killed processes leave theirs behind. Age counts from our own new marker, so both times are on one clock."""
    for path in _FOLDER.glob(f"{_PREFIX}*.phase"):
        with suppress(OSError):
            if _path(own).stat().st_mtime - path.stat().st_mtime > _KEEP_SECONDS:
                path.unlink()


def _path(process: str) -> Path:
    return _FOLDER / f"{_PREFIX}{process.encode().hex()[:64]}.phase"
