import json
from unittest import mock

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.schema import limits
from rlmonitor.schema.weighing import json_values, msgpack_weight

texts = st.text('\\"{[:,é', max_size=40)


def trees(leaves):
    return st.recursive(leaves, lambda inner: st.lists(inner, max_size=20) | st.dictionaries(texts, inner, max_size=20))


def count_in(tree):
    if isinstance(tree, dict | list):
        return 1 + sum(map(count_in, tree.values() if isinstance(tree, dict) else tree))
    return isinstance(tree, str)


@given(trees(texts | st.integers() | st.none()), st.integers(1, 9))
def test_json_is_counted_whatever_its_strings_hold_and_wherever_its_pieces_part(tree, piece_bytes):
    with mock.patch.object(limits, "MIB", piece_bytes):
        assert json_values(json.dumps(tree).encode()) == count_in(tree)


def assert_the_walk_ends_with(value):
    """If it lost its place, it would miss the map that follows, or find maps inside a text."""
    packed = msgspec.msgpack.encode(value)
    assert msgpack_weight(packed + b"\x80") == msgpack_weight(packed) + msgpack_weight(b"\x80")
    return msgpack_weight(packed)


@given(trees(texts | st.binary() | st.floats() | st.integers(-(2**63), 2**64 - 1) | st.booleans()))
def test_messagepack_is_walked_value_by_value(tree):
    assert assert_the_walk_ends_with(tree) > 0


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 31, 32, 256, 70_000])
def test_bytes_that_look_like_maps_weigh_little(size):
    for value in (b"\x80" * size, msgspec.msgpack.Ext(-128, b"\x80" * size), "\x80" * size):
        assert assert_the_walk_ends_with(value) <= 64 + 2 * size
