"""Rules out the rollouts of a chunk that can't hold a text.

Each run of 3 or 5 bytes is hashed to a slice, which has a bit for each rollout: whether it has a run with that hash.
Each single byte has a slice of its own. A search reads only the slices of its text, stored a few to a row, in bands.
"""

from collections.abc import Sequence
from functools import lru_cache
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_WIDTHS = (5, 3)
_MIXER = np.uint32(0x9E3779B1)
_BAND_BYTES = 1000
_PROBES = 10  # of each width, in one search
_BYTES = 256
_MOST_BITS = 21


class Chunk(NamedTuple):
    last: int  # the id of its last rollout
    size: int
    gram_bits: int  # it has 2 ** gram_bits slices for runs

    @property
    def slice_bytes(self) -> int:
        return -(-self.size // 8)

    @property
    def band_slices(self) -> int:
        return max(1, _BAND_BYTES // self.slice_bytes)

    def band(self, number: int) -> int:
        return (self.last << (_MOST_BITS + 1)) + number


def write_grams(database: Connection, last: int, texts: Sequence[bytes]) -> Chunk:
    joined, size = b"".join(texts), len(texts)
    chunk = Chunk(last, size, min(max(8, (3 * len(joined) // size).bit_length()), _MOST_BITS))
    owners = np.repeat(np.arange(size, dtype=np.uint32), [len(text) for text in texts])
    slices = np.zeros((_BYTES + (1 << chunk.gram_bits), size), np.bool_)
    slices[np.frombuffer(joined, np.uint8), owners] = True
    for hashes in _hashes(joined):
        slices[_BYTES:].reshape(-1)[(hashes >> (32 - chunk.gram_bits)) * np.uint32(size) + owners[: len(hashes)]] = True
    packed = np.packbits(slices, axis=1, bitorder="little")
    starts = range(0, len(packed), chunk.band_slices)
    bands = ((chunk.band(number), packed[at : at + chunk.band_slices].tobytes()) for number, at in enumerate(starts))
    database.executemany("INSERT INTO rollout_grams VALUES (?, ?)", bands)
    return chunk


@lru_cache(maxsize=64)
def _slices_of(text: bytes, gram_bits: int) -> list[int]:
    """Spread over the text, the longer runs first. A short text has too few runs, so its bytes count too."""
    slices: list[int] = []
    for hashes in _hashes(text):
        spread = np.linspace(len(hashes) - 1, 0, min(len(hashes), _PROBES), dtype=int)
        slices += (_BYTES + (hashes[spread] >> (32 - gram_bits))).tolist()
    return list(dict.fromkeys([*slices, *text[: 2 * _PROBES - len(slices)]]))


def may_hold(database: Connection, chunk: Chunk, text: bytes) -> NDArray[np.bool_]:
    width, band_slices, found = chunk.slice_bytes, chunk.band_slices, (1 << chunk.size) - 1
    for number in _slices_of(text, chunk.gram_bits):
        band, place = divmod(number, band_slices)
        (cells,) = database.execute("SELECT cells FROM rollout_grams WHERE band = ?", (chunk.band(band),)).fetchone()
        found &= int.from_bytes(cells[place * width : (place + 1) * width], "little")
        if not found:
            break
    packed = np.frombuffer(found.to_bytes(width, "little"), np.uint8)
    return np.unpackbits(packed, count=chunk.size, bitorder="little").view(np.bool_)


def _hashes(text: bytes) -> list[NDArray[np.uint32]]:
    """For each width, the hash of the run that starts at each byte."""
    data = np.frombuffer(text, np.uint8)
    hashes, by_width = np.zeros(len(data), np.uint32), {}
    for width in range(1, max(_WIDTHS) + 1):
        tail = data[width - 1 :]
        hashes = by_width[width] = hashes[: len(tail)] + tail
        hashes *= _MIXER
    return [by_width[width] for width in _WIDTHS]
