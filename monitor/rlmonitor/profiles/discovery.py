"""Finds the profiler output under a path."""

import importlib
import os
import pkgutil
from dataclasses import dataclass
from pathlib import Path

from rlmonitor.profiles import formats
from rlmonitor.profiles.results import Skipped
from rlmonitor.profiles.sources import Source
from rlmonitor.schema.errors import NotFound
from rlmonitor.schema.wording import encodable


@dataclass(frozen=True)
class Found:
    root: Path
    sources: list[Source]
    unclaimed: list[Path]
    unlisted: list[Skipped]  # folders that could not be opened

    def name(self, path: Path) -> str:
        return name_under(self.root, path)


def name_under(root: Path, path: Path) -> str:
    return encodable(str(path.relative_to(root)) if root in path.parents else path.name)


def discover(path: Path) -> Found:
    root = Path(os.path.abspath(path))  # noqa: PTH100 - resolving links would lose the names that give role and rank
    if not root.exists():
        raise NotFound(f"{path} does not exist")
    names = [module.name for module in pkgutil.iter_modules(formats.__path__)]
    modules = [importlib.import_module(f"{formats.__name__}.{name}") for name in names]
    modules.sort(key=lambda module: getattr(module, "FALLBACK", False))
    found = Found(root, [], [], [])
    for file in _files(found) if root.is_dir() else [root]:
        source = next(filter(None, (module.claim(file) for module in modules)), None)
        if source:
            found.sources.append(Source(file, source.format) if source.duplicate and file != root else source)
        else:
            found.unclaimed.append(file)
    return found


def _files(found: Found) -> list[Path]:
    def refused(error: OSError) -> None:
        found.unlisted.append(Skipped(found.name(Path(error.filename)), f"can't be listed: {error.strerror}"))

    files: list[Path] = []
    visited = set()
    for folder, subfolders, names in os.walk(found.root, onerror=refused, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in visited else sorted(name for name in subfolders if not name.startswith("."))
        if real not in visited:
            files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        visited.add(real)
    return files
