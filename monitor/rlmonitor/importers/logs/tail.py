"""Reads what is added to a log that is still being written."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from rlmonitor.importers.logs.folders import find_logs
from rlmonitor.importers.logs.json_records import JsonDocument
from rlmonitor.importers.logs.model import Parser, Row, TrainingLog
from rlmonitor.importers.logs.reading import BINARY, keys_of, parse, read_log, recognise
from rlmonitor.schema.errors import BadInput, NotFound

_REMEMBERED_BYTES = 4096


class FileTail:
    """One file that grows, and may be truncated, rotated, or replaced by a longer copy."""

    def __init__(self, path: Path, reward_key: str) -> None:
        self._path, self._reward_key = path, reward_key
        self._file: BinaryIO | None = None
        self._parser: Parser | None = None
        self._offset = 0
        self._last_read = b""  # what lies just before the offset, unless the file has been written anew
        self._unused = b""

    @property
    def exit_code(self) -> int | None:
        return self._parser.exit_code if self._parser else None

    def poll(self) -> list[Row]:
        rows = []
        # A file that is missing or unreadable for now is a log that doesn't grow, which the server notices.
        with suppress(OSError):
            if self._file:
                rows += self._read(self._file)  # a rotated file's last lines come first
        with suppress(OSError):
            rows += self._read(self._reopen())
        return rows

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _reopen(self) -> BinaryIO:
        file = self._path.open("rb", buffering=0)  # which also refreshes NFS's view of it
        self.close()
        self._file = file
        if not self._continues(file):
            self._offset, self._last_read, self._unused = 0, b"", b""
            if isinstance(self._parser, BINARY):  # text goes on where it was, with its header and its count
                self._parser = None
        return file

    def _continues(self, file: BinaryIO) -> bool:
        length = len(self._last_read)
        return os.pread(file.fileno(), length, self._offset - length) == self._last_read

    def _read(self, file: BinaryIO) -> list[Row]:
        file.seek(self._offset)
        if not self._continues(file) or not (added := file.read()):
            return []
        self._offset += len(added)
        self._last_read = (self._last_read + added[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
        self._unused += added
        if self._parser:
            rows, used = parse(self._path, self._parser, self._unused, final=False)
        else:
            opening = recognise(self._path, self._unused, self._reward_key, final=False)
            if opening is None or self._reward_key not in keys_of(opening.rows):
                return []
            self._parser, rows, used = opening
        self._unused = self._unused[used:]
        return rows


class LogTail:
    """A log of any kind. The first poll gives all that is there already."""

    def __init__(self, path: Path, log: TrainingLog) -> None:
        self._path, self._reward_key, self._files = path, log.reward_key, log.files
        self._rewritten = log.format == JsonDocument.format or log.files[0].suffix == ".gz"
        self._tails: dict[Path, FileTail] = {}
        self._version: object = None
        self._rows: list[Row] = []
        self._summary_step: int | None = None

    @property
    def exit_code(self) -> int | None:
        """Set once the trainer has said that it ended."""
        newest = self._tails.get(self._files[-1])
        if newest and newest.exit_code is not None:
            return newest.exit_code
        return None if self._summary_step is None else 0

    def poll(self) -> list[Row]:
        self._find_new_files()
        rows = self._reread() if self._rewritten else self._read_added()
        for row in rows:  # TRL's summary ends training, though an evaluation may follow it
            if any(key.endswith("train_runtime") for key in row.values):
                self._summary_step = row.step
            elif self._reward_key in row.values and row.step != self._summary_step:
                self._summary_step = None
        return rows

    def close(self) -> None:
        for tail in self._tails.values():
            tail.close()

    def _find_new_files(self) -> None:
        """A folder gains an event file at each start, and a trainer state at each checkpoint."""
        if self._path.is_dir():
            for files in find_logs(self._path):
                if self._files[0] in files or (self._rewritten and files[0].name == self._files[0].name):
                    self._files = files

    def _read_added(self) -> list[Row]:
        for file in self._files:
            self._tails.setdefault(file, FileTail(file, self._reward_key))
        return [row for tail in self._tails.values() for row in tail.poll()]

    def _reread(self) -> list[Row]:
        file = self._files[-1]
        try:
            status = file.stat()
            version = file, status.st_mtime_ns, status.st_size
            if version == self._version:
                return []
            self._version = version
            rows = read_log(file, self._reward_key).rows
        except (OSError, NotFound, BadInput):
            return []  # caught half written: its next change brings us back
        known, self._rows = self._rows, rows
        changed = (index for index, (old, new) in enumerate(zip(known, rows, strict=False)) if repr(old) != repr(new))
        return rows[next(changed, len(known)) :]  # by repr, since NaN equals nothing
