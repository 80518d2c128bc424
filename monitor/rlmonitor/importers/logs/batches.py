"""Packs rows for the server."""

import logging
import struct
from collections.abc import Iterator
from itertools import groupby

from rlmonitor.importers.logs.model import Row
from rlmonitor.schema.limits import MIB, NAME_CHARS
from rlmonitor.schema.records import Steps

_logger = logging.getLogger(__name__)
UPLOAD_BYTES = 4 * MIB
_BATCH_VALUES = 20_000


def in_batches(rows: list[Row], untimed_ns: int = 0) -> Iterator[list[Steps]]:
    """The same rows always part at the same places, however many follow them."""
    start = size = 0
    for end, row in enumerate(rows, 1):
        size += len(row.values)
        if size >= _BATCH_VALUES or end == len(rows):
            yield list(_blocks(rows[start:end], untimed_ns))
            start, size = end, 0


def _blocks(rows: list[Row], untimed_ns: int) -> Iterator[Steps]:
    for keys, group in groupby(rows, key=lambda row: list(row.values)):
        alike = list(group)
        usable = [key for key in keys if 0 < len(key) <= NAME_CHARS and key.isprintable()]
        if len(usable) < len(keys):
            key = next(key for key in keys if key not in usable)
            _logger.warning("Left out %.60r: a key is 1 to %d printable characters", key, NAME_CHARS)
        if usable:
            values = [row.values[key] for row in alike for key in usable]
            times_ns = [row.time_ns or untimed_ns for row in alike]
            yield Steps(usable, [row.step for row in alike], times_ns, struct.pack(f"<{len(values)}d", *values))
