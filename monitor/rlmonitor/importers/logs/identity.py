"""Recognises a log that was imported before, by its content: it may have grown, moved or been gzipped since.

Runs of a sweep, or two resumes from one checkpoint, share their first rows. So the home keeps a mark for each step.
"""

import re
from array import array
from collections.abc import Iterable
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from rlmonitor.importers.logs.model import Row
from rlmonitor.importers.naming import digest, run_stem
from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home

_CONVINCING_STEPS = 8  # fewer, where a longer log is known, are more likely a new run than an old copy
_SUFFIXES = re.compile(r"(\.(log|out|txt|jsonl?|csv|tsv|wandb))?(\.gz)?\Z")


class _Seen(Struct):
    name: str
    marks: list[str]


class Identity:
    """Of one attempt in a log. `id` and `name` are the same at every import."""

    def __init__(self, home: Home, source: Path, rows: list[Row]) -> None:
        self._marks: dict[int, str] = {}
        self._mark(rows)
        marks = list(self._marks.values())
        home.create(home.root / "imports")
        self._path = home.root / "imports" / f"{marks[0]}.json"
        self._lock = FileLock(home.root / "imports" / "lock")
        with self._lock:
            known = self._read()
            matches = [place for place, seen in enumerate(known) if _same(seen.marks, marks)]
            self._place = max(matches, key=lambda place: len(known[place].marks), default=len(known))
            self.id = digest(f"{marks[0]} {self._place}".encode())
            if not matches:
                known.append(_Seen(f"{_stem(source)}-{self.id[:6]}", []))
            self.name = known[self._place].name
            self._save(known)

    def extend(self, rows: list[Row]) -> None:
        if rows:
            self._mark(rows)
            with self._lock:
                self._save(self._read())

    def _mark(self, rows: Iterable[Row]) -> None:
        for row in rows:
            # A TensorBoard row gains its values one at a time, and its time tells it apart anyway.
            values = array("d", row.values.values())[: 1 if row.time_ns else None]
            self._marks.setdefault(row.step, digest(b"%d %d %b" % (row.step, row.time_ns, values.tobytes())))

    def _read(self) -> list[_Seen]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[_Seen]) if self._path.exists() else []
        except msgspec.DecodeError as error:
            raise BadInput(f"{self._path} is damaged: delete it") from error

    def _save(self, known: list[_Seen]) -> None:
        if self._place < len(known) and len(self._marks) >= len(known[self._place].marks):
            known[self._place].marks = list(self._marks.values())
            self._path.with_suffix(".new").write_bytes(msgspec.json.encode(known))
            self._path.with_suffix(".new").replace(self._path)


def _same(known: list[str], marks: list[str]) -> bool:
    shared = min(len(known), len(marks)) - 1  # the shorter may end in half a line
    return known[:shared] == marks[:shared] and len(marks) >= min(len(known), _CONVINCING_STEPS)


def _stem(source: Path) -> str:
    return run_stem(_SUFFIXES.sub("", source.resolve().name))
