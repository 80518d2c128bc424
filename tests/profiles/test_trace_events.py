import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.profiles import trace_events
from rlmonitor.profiles.trace_events import Event, nanoseconds, pieces
from rlmonitor.schema.errors import BadInput
from tests.profiles.files import WORK, write

names = st.lists(st.sampled_from(['},{"', "}, {", "]", '"', "\\", "é", "a"]), max_size=4).map("".join)
events = st.lists(st.fixed_dictionaries({"ph": st.just("X"), "name": names, "args": st.just({"a": [{"b": 1}] * 3})}))
FIELDS = {"deviceProperties": [{"id": 0}, {"id": 1}], "distributedInfo": {"rank": 3, "pg": [{"a": 1}, {"a": 2}]}}


@given(events, st.sampled_from(["array", "before", "after"]), st.sampled_from([None, 1]), st.integers(4, 200))
def test_pieces_hold_every_event_once_wherever_the_cuts_fall(tmp_path_factory, events, layout, indent, size):
    document = {
        "array": events,
        "before": {**FIELDS, "traceEvents": events},
        "after": {"traceEvents": events, **FIELDS},
    }[layout]
    path = write(tmp_path_factory.getbasetemp() / "cut.json", json.dumps(document, indent=indent))
    with mock.patch.object(trace_events, "PIECE_BYTES", size):
        read = list(pieces(path, Event))
    assert [e.name for piece in read for e in piece.trace_events if e.ph] == [event["name"] for event in events]
    assert [piece.distributed_info.rank for piece in read if piece.distributed_info] == [3] * (layout != "array")


@pytest.mark.parametrize("document", [WORK, {"traceEvents": WORK}])
def test_a_trace_cut_short_anywhere_is_called_truncated(tmp_path, monkeypatch, document):
    monkeypatch.setattr(trace_events, "PIECE_BYTES", 150)
    text = json.dumps(document)
    for length in range(1, len(text)):
        with pytest.raises(BadInput, match="truncated"):
            list(pieces(write(tmp_path / "short.json", text[:length]), Event))


def test_damage_in_the_middle_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_events, "PIECE_BYTES", 150)
    text = json.dumps(WORK * 9).replace('"ts": 150', '"ts": ?', 1)
    with pytest.raises(BadInput, match="damaged"):
        list(pieces(write(tmp_path / "trace.json", text), Event))


@given(st.lists(st.integers(0, 2 * 10**18)))
def test_epoch_times_keep_their_nanoseconds(times):
    assert nanoseconds([f'"{time // 1000}.{time % 1000:03d}"'.encode() for time in times]).tolist() == times


@pytest.mark.parametrize("text", [b'"soon"', b"null", b"1e300", b'"nan"', b"[1,2]", b'"1,2"'])
def test_a_time_that_is_no_number_is_refused(text):
    with pytest.raises(BadInput, match="time"):
        nanoseconds([text])
