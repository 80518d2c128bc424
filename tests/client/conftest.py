import msgspec
import pytest

from rlmonitor.client.buffer import BUFFER
from rlmonitor.client.packer import Packer
from rlmonitor.collector.clock import Clock
from rlmonitor.schema.records import Batch, Process


@pytest.fixture
def drained():
    """Gives one field of all the batches that the calls so far make, as the server would decode them."""
    BUFFER.reset()
    BUFFER.last_step = 0
    packer, batches = Packer(Process(id="test"), Clock()), []

    def drain(field):
        batches.extend(msgspec.msgpack.decode(each.payload, type=Batch) for each in packer.drain(heartbeat=True))
        found = [value for batch in batches if (value := getattr(batch, field))]
        return [record for value in found for record in value] if found and isinstance(found[0], list) else found

    yield drain
    BUFFER.reset()
