"""The log of each outside program."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO

from rlmonitor.schema.redaction import redact_text
from rlmonitor.schema.wording import printable
from rlmonitor.settings.home import Home
from rlmonitor.stack.programs import Program

MAX_BYTES = 20 << 20
_TAIL_BYTES = 16_000
_COMPLAINT = re.compile(r"level=error|\berror:|^panic:", re.IGNORECASE)
_PREAMBLE = re.compile(r"^.*?\blevel=\w+ (?:source=\S+ )?")


def log_path(home: Home, program: Program) -> Path:
    return home.logs / f"{program.name}.log"


def open_log(path: Path) -> IO[bytes]:
    path.touch(0o600)
    return path.open("ab")


def rotate(path: Path) -> None:
    """Copies and truncates, because the program keeps the file open."""
    if path.stat().st_size > MAX_BYTES:
        shutil.copy(path, path.with_suffix(".log.1"))
        os.truncate(path, 0)


def where_to_look(home: Home, program: Program) -> str:
    path = log_path(home, program)
    complaint = last_complaint(path, 0)
    return f"see {path}" + (f", whose last error is: {complaint}" if complaint else "")


def last_complaint(path: Path, since: int) -> str:
    """The last error that was written after byte `since`, or nothing."""
    lines = []
    with suppress(OSError), path.open("rb") as log:
        log.seek(max(since, path.stat().st_size - _TAIL_BYTES))
        lines = log.read().decode(errors="replace").splitlines()
    line = next(filter(_COMPLAINT.search, reversed(lines)), "")
    return printable(redact_text(_PREAMBLE.sub("", line)))[:600]
