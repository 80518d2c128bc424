"""A segment of a spool: a file of parcels of one priority.

Each is framed by three little-endian 32-bit numbers: its length, its CRC-32 and its count of records.
"""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rlmonitor.schema.wire import Parcel

_HEADER = struct.Struct("<III")


@dataclass(eq=False)
class Segment:
    path: Path  # NUMBER-PRIORITY.segment
    size: int = 0

    @property
    def priority(self) -> int:
        return int(self.path.stem.rpartition("-")[2])

    def append(self, parcels: Iterable[Parcel]) -> int:
        """Returns the bytes added. A failed write leaves the file as it was."""
        frames = b"".join(
            part
            for _, records, payload in parcels
            for part in (_HEADER.pack(len(payload), zlib.crc32(payload), min(records, 2**32 - 1)), payload)
        )
        with self.path.open("ab", buffering=0) as file:
            try:
                rest = memoryview(frames)
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError:
                file.truncate(self.size)
                raise
        self.size += len(frames)
        return len(frames)

    def read(self) -> tuple[list[Parcel], int]:
        """The sound parcels, and the number of records in damaged ones (at least 1 for each)."""
        content = self.path.read_bytes()
        parcels, damaged, position, priority = [], 0, 0, self.priority
        while position + _HEADER.size <= len(content):
            length, checksum, records = _HEADER.unpack_from(content, position)
            if not length:  # zeros, as a crash of the host can leave
                break
            position += _HEADER.size + length
            payload = content[position - length : position]
            if len(payload) == length and zlib.crc32(payload) == checksum:
                parcels.append(Parcel(priority, records, payload))
            else:
                damaged += max(1, min(records, len(content)))
        return parcels, damaged + (position < len(content))
