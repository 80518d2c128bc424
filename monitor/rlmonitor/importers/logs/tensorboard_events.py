"""TensorBoard's event files: its protobuf events, each with its length in front.

The tensorboard package decodes the events. Its own reader computes checksums in Python, at under 1 MB a second.
"""

import struct
from typing import Any

from rlmonitor.importers.logs.extras import import_extra
from rlmonitor.importers.logs.model import Row
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import STEP_MAGNITUDE

_VERSION_MARK = b"brain.Event:"  # in the first event
_LENGTH = struct.Struct("<Q4x")  # and its checksum
_CHECKSUM_BYTES = 4
_PACKED = {1: struct.Struct("<f"), 2: struct.Struct("<d")}  # by TensorFlow's number for the type


class TensorBoardEvents:
    format = "TensorBoard"
    exit_code: int | None = None

    def __init__(self) -> None:
        self._offset = 0  # in the file, of the first byte not yet used

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        if not self._offset and not (data[4:8] == bytes(4) and _VERSION_MARK in data[:64]):
            return [], 0
        event = import_extra("tensorboard.compat.proto.event_pb2").Event()
        from google.protobuf.message import DecodeError

        rows: list[Row] = []
        used = 0
        while (start := used + _LENGTH.size) <= len(data):
            end = start + _LENGTH.unpack_from(data, used)[0]
            if end + _CHECKSUM_BYTES > len(data):  # not written yet
                break
            try:
                event.ParseFromString(data[start:end])
            except DecodeError as error:
                raise BadInput(f"the TensorBoard event at byte {self._offset + used} is damaged") from error
            used = end + _CHECKSUM_BYTES
            _add(event, rows)
        self._offset += used
        return rows, used


def _add(event: Any, rows: list[Row]) -> None:
    """Writers make an event of each scalar, so those of one step are gathered in a row."""
    step = event.step
    for summary in event.summary.value[:]:  # a slice is much faster to go through
        value = summary.simple_value if summary.HasField("simple_value") else _scalar(summary.tensor)
        if value is None or abs(step) > STEP_MAGNITUDE:
            continue
        if not rows or rows[-1].step != step or summary.tag in rows[-1].values:
            rows.append(Row(step, int(event.wall_time * 1e9) if 0 < event.wall_time < 4e9 else 0, {}))
        rows[-1].values[summary.tag] = value


def _scalar(tensor: Any) -> float | None:
    numbers = tensor.float_val or tensor.double_val
    if not numbers and (packed := _PACKED.get(tensor.dtype)) and len(tensor.tensor_content) == packed.size:
        numbers = packed.unpack(tensor.tensor_content)
    return float(numbers[0]) if len(numbers) == 1 else None
