"""What a body would take to decode, found without decoding it. One byte can stand for an object of hundreds."""

import itertools

import msgspec
from msgspec import Struct

from rlmonitor.schema import limits
from rlmonitor.schema.errors import TooLarge

# In bytes of memory. A map may be a rollout, with all of its defaults.
_NUMBER, _TEXT, _LIST, _MAP = 16, 64, 64, 384
_FIXED_SHAPE = 40  # the most that a byte takes in any other member of a batch than these:
_FREE_MEMBERS = (b"rollouts", b"config", b"alerts")


def _msgpack_tags() -> list[tuple[int, int, int]]:
    """For each first byte of a value: its weight, the bytes to pass, and how many of those give a further length."""
    tags = [(_NUMBER, 1, 0)] * 256
    tags[0x80:0xC0] = [(_MAP, 1, 0)] * 16 + [(_LIST, 1, 0)] * 16 + [(_TEXT + size, 1 + size, 0) for size in range(32)]
    tags[0xC4:0xCA] = [(_TEXT, 1 + extension + size, size) for extension in (0, 1) for size in (1, 2, 4)]
    tags[0xCA:0xD4] = [(2 * _NUMBER, 1 + size, 0) for size in (4, 8, 1, 2, 4, 8, 1, 2, 4, 8)]
    tags[0xD4:0xD9] = [(_TEXT, 2 + size, 0) for size in (1, 2, 4, 8, 16)]
    tags[0xD9:0xDC] = [(_TEXT, 1 + size, size) for size in (1, 2, 4)]
    tags[0xDC:0xE0] = [(weight, 1 + size, 0) for weight in (_LIST, _MAP) for size in (2, 4)]
    return tags


_TAGS = _msgpack_tags()


def too_heavy() -> TooLarge:
    return TooLarge(
        f"the request holds too many values: decoded, they would pass the limit of "
        f"{limits.DECODED_BYTES // limits.MIB} MiB. Send fewer at a time"
    )


def weigh_upload(body: bytes) -> None:
    """A collector's usual load can't be too heavy whatever it holds, and is not walked."""
    heaviest = _MAP if any(name in body for name in _FREE_MEMBERS) else _FIXED_SHAPE
    is_heavy = heaviest * len(body) > limits.DECODED_BYTES and msgpack_weight(body) > limits.DECODED_BYTES
    if is_heavy and not (_FIXED_SHAPE * len(body) <= limits.DECODED_BYTES and _has_few_rollouts(body)):
        raise too_heavy()


def _has_few_rollouts(body: bytes) -> bool:
    """If so, its weight is in users' own values, such as `info`. Senders part those by bytes, and no further."""
    seen = itertools.count(1)

    class Rollout(Struct):
        def __post_init__(self) -> None:
            if next(seen) * _MAP > limits.DECODED_BYTES:
                raise ValueError

    class Part(Struct):
        rollouts: list[Rollout] = []

    class Batch(Struct):
        rollouts: list[Part] = []

    class Upload(Struct):
        batches: list[Batch]

    try:
        msgspec.msgpack.decode(body, type=Upload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return True


def msgpack_weight(body: bytes) -> int:
    """It stops once past the limit. Damage is left for the decoder to name."""
    total, position, end, limit, tags = 0, 0, len(body), limits.DECODED_BYTES, _TAGS
    while position < end and total <= limit:
        weight, size, length_bytes = tags[body[position]]
        if length_bytes:
            length = min(int.from_bytes(body[position + 1 : position + 1 + length_bytes], "big"), end)
            weight, size = weight + length, size + length
        total += weight
        position += size
    return total


def weigh_json(body: bytes) -> None:
    if len(body) > 2 * limits.JSON_VALUES and json_values(body) > limits.JSON_VALUES:
        raise TooLarge(f"the request is over the limit of {limits.JSON_VALUES:,} objects, lists and strings")


def json_values(body: bytes) -> int:
    """How many objects, lists and strings it has, without keys."""
    import numpy as np  # trainers import this module, and may never need numpy

    count, quotes, escape = 0, 0, b""
    for start in range(0, len(body), limits.MIB):
        piece = (escape + body[start : start + limits.MIB]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape, data = b"\\" * piece.endswith(b"\\"), np.frombuffer(piece, np.uint8)
        is_quote = data == ord('"')
        outside = data[np.logical_xor.accumulate(is_quote) == bool(quotes % 2)].tobytes()
        count += outside.count(b"{") + outside.count(b"[") - outside.count(b":")
        quotes += int(np.count_nonzero(is_quote))
    return count + quotes // 2
