"""How a run of readings is packed: whole steps of a resolution, as differences, byte by byte, deflated."""

import zlib

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]  # a row for each reading: its time in ticks, then its values


def pack_table(table: Table, resolution: float) -> bytes:
    steps = np.rint(table / _units(table.shape[1], resolution)).astype("<i8").T
    changes = np.diff(steps, prepend=0)
    folded = np.ascontiguousarray((changes << 1) ^ (changes >> 63))  # small of either sign becomes small
    width = max(1, (int(folded.view("<u8").max()).bit_length() + 7) // 8)
    planes = folded.view(np.uint8).reshape(-1, 8)[:, :width].T
    return bytes([width]) + zlib.compress(planes.tobytes())


def unpack_table(packed: bytes, columns: int, resolution: float) -> Table:
    width = packed[0]
    planes = np.frombuffer(zlib.decompress(packed[1:]), np.uint8).reshape(width, -1)
    cells = np.zeros((planes.shape[1], 8), np.uint8)
    cells[:, :width] = planes.T
    folded = cells.view("<u8").reshape(columns, -1)
    changes = (folded >> 1).view("<i8") ^ -(folded & 1).view("<i8")
    table: Table = changes.cumsum(axis=1).T * _units(columns, resolution)
    return table


def _units(columns: int, resolution: float) -> NDArray[np.float64]:
    return np.array([1.0, *[resolution] * (columns - 1)])
