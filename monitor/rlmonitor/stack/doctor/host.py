"""Checks of this machine: the token, the disk, and verl."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import psutil

from rlmonitor.schema.limits import GIB
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.stack.doctor.finding import Finding
from rlmonitor.stack.programs import in_home

_LOW_BYTES, _FULL_BYTES = 5 * GIB, GIB // 10
_NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "cifs", "smb", "ceph", "beegfs", "wekafs", "fuse.")
_VERL_SECONDS = 300


def check_token(home: Home, settings: Settings) -> Iterator[Finding]:
    home.token()
    path = home.root / "token"
    if os.environ.get("RLMONITOR_TOKEN", "").strip():
        yield Finding("ok", "from RLMONITOR_TOKEN")
    elif path.stat().st_mode & 0o077:
        yield Finding("PROBLEM", f"{path} is open to other users: run `chmod 600` on it")
    else:
        yield Finding("ok", f"in {path}, for its owner alone")


def check_disk(home: Home, settings: Settings) -> Iterator[Finding]:
    root, data = _existing(home.root), _existing(in_home(home, settings.stack.data_dir))
    for folder in [root] if root.stat().st_dev == data.stat().st_dev else [root, data]:
        free = shutil.disk_usage(folder).free
        room = f"{free / GIB:.1f} GiB free in {folder}"
        if not os.access(folder, os.W_OK):
            yield Finding("PROBLEM", f"{folder} can't be written: set RLMONITOR_HOME or `stack.data_dir`")
        elif free < _LOW_BYTES:
            yield Finding("PROBLEM" if free < _FULL_BYTES else "warning", f"only {room}: `rlmonitor rm` deletes runs")
        else:
            yield Finding("ok", room)
    mounts = [mount for mount in psutil.disk_partitions(all=True) if data.is_relative_to(mount.mountpoint)]
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    if mount and mount.fstype.startswith(_NETWORK_FILE_SYSTEMS):
        yield Finding("warning", f"Prometheus does not support {mount.fstype}: set `stack.data_dir` to a local disk")


def check_verl(home: Home, settings: Settings) -> Iterator[Finding]:
    if find_spec("verl") is None:
        yield Finding("ok", "not in this Python: to check its hooks, run `rlmonitor doctor` where you train")
        return
    command = [sys.executable, "-m", "rlmonitor.hooks.verl"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_VERL_SECONDS)
    except subprocess.TimeoutExpired:
        yield Finding("PROBLEM", f"it did not load within {_VERL_SECONDS} s")
        return
    hooks = [line for line in done.stdout.splitlines() if line.startswith(("attached ", "missing "))]
    for line in hooks:
        yield Finding("ok" if line.startswith("attached") else "warning", line)
    if not hooks:
        yield Finding("PROBLEM", "it does not load: " + done.stderr.strip().rpartition("\n")[2])


def _existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists()).resolve()
