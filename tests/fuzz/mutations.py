"""Changes to an input. MessagePack and JSON mostly stay well formed, so that the change gets past the decoder."""

import json
import math
import re
from contextlib import suppress

import msgspec

_WHOLES = [0, 1, 2, -1, 2**16, 2**31, 2**32, 2**53, -(2**53), 2**62 - 1, 2**62, 2**63, 2**64 - 1, -(2**63)]
_FLOATS = [0.0, -1.0, 5e-324, 1e18, -1e18, 1e39, 1.7e308, -1.7e308, math.nan, math.inf, -math.inf]
_TEXTS = ["", " ", "0", "²", "a/b", "run", "step", "_total", '"\\\n', "\0", "<b>", "x" * 512, "é" * 2000]
_OTHERS = [None, True, [], {}, [[]], [None], {"": {}}, json.loads("[" * 200 + "]" * 200)]
_PACKED = [b"\xff", {None: 1}, {1: 2, "a": 3}, {(1,): 2}, msgspec.msgpack.Ext(1, b"")]
_SPLICES = [b"9" * 30, b"9" * 5000, b"-1", b"1e999", b"nan", b"\xff" * 8, b"\0", b'"', b"\n", b"\\ud800", b"[" * 3000]


def mutate_bytes(data, random):
    data = bytearray(data or b" ")
    for _ in range(random.choice([1, 1, 3])):
        found = list(re.finditer(random.choice([rb"\d+", rb"[^\0]"]), bytes(data[:65536])))
        start, end = random.choice(found).span() if found else (0, 0)
        data[start:end] = random.choice(
            [random.randbytes(1), random.randbytes(1), b"", random.choice(_SPLICES), data[start : end + 40] * 3]
        )
    return bytes(data[: random.randrange(len(data) + 1)] if random.random() < 0.05 else data)


def mutate_msgpack(data, random):
    with suppress(ValueError, msgspec.DecodeError, RecursionError, OverflowError):
        return msgspec.msgpack.encode(_mutate_tree(msgspec.msgpack.decode(data), random, _OTHERS + _PACKED))
    return mutate_bytes(data, random)


def mutate_text(data, random):
    """For JSON and JSON Lines. Anything else is changed as bytes."""
    for pieces in ([data], data.splitlines()) if random.random() < 0.8 else ():
        with suppress(ValueError, RecursionError):
            trees = _mutate_tree([json.loads(each) for each in pieces], random, [*_OTHERS, 10**400, "\ud800"])
            return "\n".join(map(json.dumps, trees)).encode()
    return mutate_bytes(data, random)


def _mutate_tree(tree, random, others):
    places = list(_places(tree))
    for holder, key in random.sample(places, min(len(places), random.choice([1, 2, 4]))):
        old = holder[key]
        if random.random() < 0.2:
            holder[key] = random.choice(others + _WHOLES + _FLOATS + _TEXTS)
        elif isinstance(old, list):
            holder[key] = random.choice([[], old * 2, old[::-1], old[1:]])
        elif isinstance(old, dict) and old:
            name = random.choice(list(old))
            holder[key] = random.choice([{}, {**old, random.choice(_TEXTS): old[name]}])
        elif isinstance(old, bytes):
            holder[key] = random.choice([b"\xff" * len(old), b"\xef\x7f" * (len(old) // 2), random.randbytes(len(old))])
        else:
            holder[key] = random.choice({int: _WHOLES, float: _FLOATS, str: _TEXTS}.get(type(old), [True, False, None]))
    return tree


def _places(tree, depth=0):
    if isinstance(tree, list | dict) and depth < 16:
        for key in range(len(tree)) if isinstance(tree, list) else tree:
            yield tree, key
            yield from _places(tree[key], depth + 1)
