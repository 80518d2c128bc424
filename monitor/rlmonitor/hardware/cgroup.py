"""The memory limit of a container or a Slurm job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class _Version(NamedTuple):
    mount: str
    limit: str
    usage: str
    caches: tuple[str, str]  # in memory.stat


_VERSIONS = {
    "": _Version("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _Version(
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def limited_memory(host_bytes: int, root: Path = Path("/")) -> tuple[int, int] | None:
    """Use and limit of the tightest group around this process, if that is below the host's memory.

    The page cache is left out: it grows to fill any limit, and is given back on demand.
    """
    limits = []
    for folder, version in _groups(root):
        with suppress(OSError, ValueError):  # no such level, or "max"
            limits.append((int((folder / version.limit).read_text()), folder, version))
    with suppress(OSError, ValueError):
        limit, folder, version = min(limits)
        if limit < host_bytes:
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            cached = sum(int(statistics.get(name, 0)) for name in version.caches)
            return max(int((folder / version.usage).read_text()) - cached, 0), limit
    return None


def _groups(root: Path) -> Iterator[tuple[Path, _Version]]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for version in filter(None, map(_VERSIONS.get, controllers.split(","))):
                own = PurePosixPath(path.lstrip("/"))
                yield from ((root / version.mount / level, version) for level in (own, *own.parents))
