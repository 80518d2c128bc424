import struct

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.schema import wire
from rlmonitor.schema.errors import BadInput, Conflict
from rlmonitor.schema.records import Batch, Job, Metric, Phase, Process, Steps

JOB = Job(run="a/b", id="job", started_ns=1)
names = st.text(min_size=1, max_size=12)
times = st.integers(0, 2**61)


@st.composite
def step_blocks(draw):
    keys = draw(st.lists(names, min_size=1, max_size=4, unique=True))
    steps = draw(st.lists(st.integers(-(2**53), 2**53), min_size=1, max_size=4))
    cells = draw(st.lists(st.floats(), min_size=len(keys) * len(steps), max_size=len(keys) * len(steps)))
    return Steps(keys, steps, [draw(times) for _ in steps], struct.pack(f"<{len(cells)}d", *cells))


plain = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | st.text(max_size=8)
phases = st.builds(
    lambda start, length, lane, attributes: Phase(1, 0, lane, lane, start, start + length, None, attributes),
    times,
    times,
    names,
    st.none() | st.dictionaries(names, plain, max_size=3),
)
metrics = st.builds(
    Metric, st.just("gauge"), names, st.dictionaries(names, names, max_size=2), st.floats(allow_nan=False)
)
batches = st.builds(
    lambda **content: Batch(sender=Process(id="p"), **content),
    sequence=times,
    steps=st.lists(step_blocks(), max_size=2),
    phases=st.lists(phases, max_size=3),
    metrics=st.lists(metrics, max_size=2),
)


def encode(*given_batches):
    return wire.encode_upload(JOB, [wire.pack(batch, wire.Priority.STEPS).payload for batch in given_batches])


@given(st.lists(batches, max_size=3))
def test_batches_arrive_as_they_were_sent(sent):
    upload, received = wire.decode_upload(encode(*sent))
    assert (upload.job, received) == (JOB, sent)


@given(batches, st.data())
def test_a_damaged_upload_is_read_or_refused_and_nothing_else(batch, data):
    body = bytearray(encode(batch))
    body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    try:
        _, received = wire.decode_upload(bytes(body[: data.draw(st.sampled_from([len(body), len(body) // 2]))]))
    except (BadInput, Conflict) as error:
        assert "upload" in str(error)
    else:
        assert all(isinstance(each, Batch) for each in received)


def test_another_wire_version_is_not_malformed():
    """A collector would set a malformed batch aside. This one has to wait for an upgrade."""
    with pytest.raises(Conflict, match="wire version 2"):
        wire.decode_upload(msgspec.msgpack.encode({"version": 2, "anything": "else"}))
