"""Traces from torch's profiler, under verl's names, the rollout engines' or any other."""

import re
from functools import lru_cache
from pathlib import Path

from rlmonitor.profiles.formats.kineto.memory import read_memory
from rlmonitor.profiles.formats.kineto.timeline import read_timeline
from rlmonitor.profiles.sources import Source, is_our_output, step_above

FALLBACK = True

_FLAT = re.compile(
    r"(?:(?P<prefix>[^_]+)_)??(?:(?!step\d+_)(?P<role>[^_]+)_)?(?:step(?P<step>\d+)_)?"
    r"rank(?P<rank>\d+)(?:-of-\d+)?(?:_[a-z0-9-]+)?_pid\d+_\d+[_.]"
)
_IN_ROLE_FOLDER = re.compile(r"prof_rank-(\d+)")


def claim(path: Path) -> Source | None:
    if not path.name.endswith((".json", ".json.gz")) or is_our_output(path):
        return None
    role, rank, step = path.parent.name, None, step_above(path)
    if flat := _FLAT.match(path.name):
        rank, step = int(flat["rank"]), int(flat["step"]) if flat["step"] else step
        if flat["role"]:
            shared = flat["prefix"] and flat["role"] in _shared_roles(path.parent, path.parent.stat().st_mtime_ns)
            role = (f"{flat['prefix']}_{flat['role']}" if shared else flat["role"]).replace("-", "_")
    elif older := _IN_ROLE_FOLDER.search(path.name):
        rank = int(older[1])
    return Source(path, "torch", role, rank, step, timeline=read_timeline, memory=read_memory)


@lru_cache(maxsize=8)
def _shared_roles(folder: Path, modified_ns: int) -> set[str]:
    """The actor and the critic both call their role `train`, and only the prefix tells them apart."""
    names = {(flat["prefix"], flat["role"]) for path in folder.iterdir() if (flat := _FLAT.match(path.name))}
    return {role for prefix, role in names if any(role == same and prefix != other for other, same in names)}
