"""A file that a reader has claimed, and the filter that picks among them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rlmonitor.profiles.recordings import Activity, Allocations
from rlmonitor.profiles.results import Worker
from rlmonitor.profiles.spans import Ints
from rlmonitor.schema.wording import encodable

_OUR_JSON = b'{"rlmonitor_profile":'
_STEP_FOLDER = re.compile(r"(?:global_)?step[_-]?(\d+)")


@dataclass(frozen=True)
class Source:
    """With no readers, the file belongs to a capture that is read through another."""

    path: Path
    format: str
    role: str | None = None  # None, here and in `rank`: only the content tells
    rank: int | None = None
    step: int | None = None
    timeline: Callable[[Source], list[Activity]] | None = None
    memory: Callable[[Source], list[Allocations]] | None = None
    experts: Callable[[Source], Ints] | None = None
    export: str | None = None  # for raw data, the command that makes it readable
    damage: str | None = None  # found while claiming it
    duplicate: bool = False  # another file has the same data, so this one is read only if it is named outright
    missing: tuple[str, ...] = ()

    def worker(self, *, role: str | None = None, rank: int | None = None, device: str | None = None) -> Worker:
        """`role` and `rank` come from the content, and count where the path gave none."""
        return Worker(
            role=encodable(self.role or role or self.path.parent.name),
            rank=rank if self.rank is None else self.rank,
            step=self.step,
            device=device,
        )


@dataclass(frozen=True)
class Selection:
    """An empty field selects everything. A role matches by whole words: `actor` selects `actor_update`."""

    roles: tuple[str, ...] = ()
    ranks: frozenset[int] = frozenset()
    steps: frozenset[int] = frozenset()

    def has(self, worker: Worker) -> bool:
        return self._role(worker.role) and _among(worker.rank, self.ranks) and _among(worker.step, self.steps)

    def may_have(self, source: Source) -> bool:
        return (
            (source.role is None or self._role(source.role))
            and (source.rank is None or _among(source.rank, self.ranks))
            and _among(source.step, self.steps)
        )

    def _role(self, role: str) -> bool:
        return not self.roles or any(_words(wanted) in _words(role) for wanted in self.roles)


EVERYTHING = Selection()


def _among(number: int | None, wanted: frozenset[int]) -> bool:
    return not wanted or number in wanted


def _words(role: str) -> str:
    return f"_{role.lower().replace('-', '_')}_"


def step_above(path: Path) -> int | None:
    """The step in the name of one of the nearest folders."""
    matches = (_STEP_FOLDER.fullmatch(folder.name) for folder in path.parents[:4])
    return next((int(match[1]) for match in matches if match), None)


def is_our_output(path: Path) -> bool:
    """A result saved beside the traces is neither a trace nor a foreign file."""
    try:
        with path.open("rb") as file:
            return file.read(len(_OUR_JSON)) == _OUR_JSON
    except OSError:
        return False
