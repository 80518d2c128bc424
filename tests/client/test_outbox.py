from rlmonitor.client.buffer import BUFFER
from rlmonitor.client.outbox import Outbox
from rlmonitor.schema.limits import MIB, OUTBOX_BYTES
from rlmonitor.schema.records import Job
from rlmonitor.schema.wire import Parcel, Priority

PARCELS = 3 * OUTBOX_BYTES // MIB


def flood(outbox):
    """Returns what then comes out, as the priority and the number of each parcel."""
    for number in range(PARCELS):
        outbox.add(Parcel(Priority.DETAIL if number % 6 else Priority.STEPS, 1, bytes([number]) * MIB))
    taken = []
    while outbox:
        load = outbox.take()
        taken += [(parcel.priority, parcel.payload[0]) for parcel in load.parcels]
        outbox.remove(load)
    return taken


def test_it_overflows_to_disk_and_keeps_steps_in_order(tmp_path, drained):
    outbox = Outbox(tmp_path, float("inf"))
    outbox.job = Job(run="a/b", id="job", started_ns=1)
    taken = flood(outbox)
    assert sorted(number for _, number in taken) == list(range(PARCELS))
    assert [number for priority, number in taken if priority == Priority.STEPS] == list(range(0, PARCELS, 6))
    assert BUFFER.dropped == {}


def test_without_a_disk_steps_are_the_last_thing_dropped(tmp_path, drained):
    taken = flood(Outbox(tmp_path, float("inf")))
    assert [number for priority, number in taken if priority == Priority.STEPS] == list(range(0, PARCELS, 6))
    assert len(taken) <= OUTBOX_BYTES // MIB
    assert BUFFER.dropped == {"outbox_full": PARCELS - len(taken)}
