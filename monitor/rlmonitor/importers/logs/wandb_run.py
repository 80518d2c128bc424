"""W&B's `.wandb` file: its protobuf records, in LevelDB's log framing.

The wandb package decodes the records. Its own reader of the framing is a service with telemetry, so it isn't used.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from rlmonitor.importers.logs.extras import import_extra
from rlmonitor.importers.logs.json_records import decode, flatten
from rlmonitor.importers.logs.model import Row, Values
from rlmonitor.importers.logs.numbering import Numbering
from rlmonitor.schema.errors import BadInput

_MAGIC = b":W&B"
_FILE_HEADER_BYTES = 7
_BLOCK_BYTES = 32768
_FRAME = struct.Struct("<IHB")  # checksum, length, kind
_WHOLE, _LAST = 1, 4  # the kinds of frame that end a record


class WandbRun:
    format = "W&B"
    exit_code: int | None = None

    def __init__(self) -> None:
        self._offset = 0  # in the file, of the first byte not yet used
        self._numbering = Numbering()

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        if not self._offset and not data.startswith(_MAGIC):
            return [], 0
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # some versions set up reporting on import
        record = import_extra("wandb.proto.wandb_internal_pb2").Record()
        from google.protobuf.message import DecodeError

        history, used = [], 0
        try:
            for payload, used in self._records(data):  # noqa: B007
                record.ParseFromString(payload)
                if record.HasField("history"):
                    history.append(_values(record.history))
                elif record.HasField("exit"):
                    self.exit_code = record.exit.exit_code
        except DecodeError as error:
            raise BadInput(f"the W&B record before byte {self._offset + used} is damaged") from error
        self._offset += used
        return self._numbering.rows(history), used

    def _records(self, data: bytes) -> Iterator[tuple[bytes, int]]:
        """Each whole record, and where it ends."""
        position = 0 if self._offset else _FILE_HEADER_BYTES
        pieces = []
        while True:
            if (left := -(self._offset + position) % _BLOCK_BYTES) < _FRAME.size:
                position += left  # padding
            start = position + _FRAME.size
            if start > len(data):
                return
            checksum, length, kind = _FRAME.unpack_from(data, position)
            if start + length > len(data) or not kind:  # not written yet
                return
            if zlib.crc32(data[start - 1 : start + length]) != checksum:
                raise BadInput(f"the W&B record at byte {self._offset + position} is damaged")
            position = start + length
            pieces.append(data[start:position])
            if kind in (_WHOLE, _LAST):
                yield b"".join(pieces), position
                pieces = []


def _values(history: Any) -> Values:
    values: Values = {}
    media = []
    for item in history.item:
        key = item.key or "/".join(item.nested_key[:])  # a slice is much faster to go through
        try:
            values[key] = float(item.value_json)
        except ValueError:
            if key.endswith("/_type"):
                media.append(key.removesuffix("_type"))
            else:
                values.update(_nested(key, item.value_json))
    if history.HasField("step"):
        values.setdefault("_step", history.step.num)
    values.pop("_runtime", None)
    return {key: value for key, value in values.items() if not key.startswith(tuple(media))} if media else values


def _nested(key: str, text: str) -> Values:
    try:
        return flatten({key: decode(text)}, depth=1)
    except (ValueError, RecursionError):
        return {}
