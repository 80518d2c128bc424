import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.collector.spool import LABEL_FILE, Spool, find_spools
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import MIB
from rlmonitor.schema.records import Batch, Job
from rlmonitor.schema.wire import Parcel, Priority

JOB = Job(run="a/b", id="job", started_ns=1)
parcels = st.builds(
    Parcel, st.sampled_from([0, 1, 2]), st.integers(1, 9), st.binary(min_size=1, max_size=40).map(b"x".__add__)
)


def empty(spool):
    """Returns the parcels that were put in, and the drops that the spool reports."""
    taken, dropped = [], {}
    while load := spool.take():
        for parcel in load.parcels:
            if parcel.payload.startswith(b"x"):
                taken.append(parcel)
            else:
                for reason, records in msgspec.msgpack.decode(parcel.payload, type=Batch).dropped.items():
                    dropped[reason] = dropped.get(reason, 0) + records
        spool.remove(load)
    return taken, dropped


def left_behind(root, appends):
    spool = Spool.create(root, "job", JOB)
    for each in appends:
        spool.append(each)
    spool.close()
    return spool.folder


@given(st.lists(st.lists(parcels, min_size=1, max_size=4), min_size=1, max_size=5))
def test_everything_comes_back_and_nothing_overtakes_the_end_of_a_run(appends):
    sent = [parcel for each in appends for parcel in each]
    with tempfile.TemporaryDirectory() as root:
        taken, dropped = empty(Spool.open(left_behind(Path(root), appends)))
    assert (sorted(taken), dropped) == (sorted(sent), {})
    for priority in Priority:
        assert [each for each in taken if each.priority == priority] == [
            each for each in sent if each.priority == priority
        ]
    assert [each.priority == Priority.LIFECYCLE for each in taken] == [
        each.priority == Priority.LIFECYCLE for each in sent
    ]


@given(st.lists(parcels.map(lambda each: each._replace(priority=1)), min_size=1, max_size=5), st.data())
def test_damage_never_yields_a_wrong_parcel_and_is_counted(sent, data):
    with tempfile.TemporaryDirectory() as root:
        folder = left_behind(Path(root), [sent])
        (path,) = folder.glob("*.segment")
        content = bytearray(path.read_bytes())
        if data.draw(st.booleans()):
            del content[-data.draw(st.integers(1, len(sent[-1].payload) + 11)) :]
        else:
            content[-data.draw(st.integers(1, len(sent[-1].payload)))] ^= 1
        path.write_bytes(content)
        taken, dropped = empty(Spool.open(folder))
    assert taken == sent[:-1]
    assert dropped["damaged_spool"] >= 1


def test_at_its_limit_it_drops_detail_first_and_counts_it(tmp_path):
    spool = Spool.create(tmp_path, "job", JOB, limit_bytes=6 * MIB)
    for number in range(24):
        spool.append([Parcel(Priority.DETAIL if number % 6 else Priority.STEPS, 10, b"x" * MIB)])
    taken, dropped = empty(spool)
    assert sum(parcel.priority == Priority.STEPS for parcel in taken) == 4
    assert dropped == {"spool_full": 10 * (24 - len(taken))}


def test_a_spool_in_use_is_read_but_not_taken(tmp_path):
    held = Spool.create(tmp_path, "job", JOB)
    held.append([Parcel(1, 1, b"x")])
    (found,) = find_spools(tmp_path)
    assert not found.claim()
    assert len(empty(found)[0]) == 1
    found.close()
    assert len(empty(held)[0]) == 1
    held.close()
    assert list(tmp_path.iterdir()) == []


def test_a_spool_from_a_later_release_is_refused_by_name(tmp_path):
    label = left_behind(tmp_path, [[Parcel(1, 1, b"x")]]) / LABEL_FILE
    label.write_text(label.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(BadInput, match="version 2"):
        Spool.open(label.parent)
