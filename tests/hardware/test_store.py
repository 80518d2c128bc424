from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.hardware import DeviceReading, Reading
from rlmonitor.store.database import open_for_writing
from rlmonitor.store.reading_chunks import pack_table, unpack_table
from rlmonitor.store.reading_writer import ReadingWriter
from rlmonitor.store.readings import read_readings

START_NS, APART_NS = 1_800_000_000 * 10**9, 5 * 10**9


@pytest.fixture
def database(tmp_path):
    with closing(open_for_writing(tmp_path / "run.sqlite")) as opened:
        opened.execute("BEGIN")
        yield opened


def reading(number, host="a", **devices):
    listed = [DeviceReading(name.removeprefix("d"), "nvidia", values) for name, values in devices.items()]
    return Reading(host, START_NS + number * APART_NS, 5, {"memory_used_bytes": 2**30, "from_the_future": 1}, listed)


@given(arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-(10**18), 10**18)))
def test_a_chunk_gives_back_what_was_packed(whole):
    table = whole.astype(float)
    assert np.array_equal(unpack_table(pack_table(table, 1), table.shape[1], 1), table)


def test_every_reading_comes_back_once_and_missing_is_not_zero(database):
    for number in [*range(700), 3, 699]:
        second = {"power_watts": number} if number % 3 else {}
        ReadingWriter(database).add(reading(number, d10={"power_watts": number}, d9=second))
    partial, whole = read_readings(database, "power_watts", points=1000)
    assert (whole.device, whole.values) == ("10", list(range(700)))
    assert whole.times_ns == [START_NS + number * APART_NS for number in range(700)]
    assert partial.values == [number for number in range(700) if number % 3]
    window = {"start_ns": START_NS + 100 * APART_NS, "end_ns": START_NS + 102 * APART_NS}
    assert read_readings(database, "power_watts", **window)[1].values == [100, 101, 102]
    assert read_readings(database, "memory_used_bytes") == []
    assert read_readings(database, "memory_used_bytes", scope="host", **window)[0].values == [2**30] * 3


@pytest.mark.parametrize("points", [1, 20, 400])
def test_a_long_window_gives_means_and_a_counters_last_value(database, points):
    writer, count = ReadingWriter(database), 9000
    for number in range(count):
        writer.add(
            reading(number, d0={"utilization_ratio": number % 2, "ecc_corrected": number, "power_watts": number})
        )
    (busy,), (errors,), (power,) = (
        read_readings(database, name, points=points) for name in ("utilization_ratio", "ecc_corrected", "power_watts")
    )
    assert points / 2 <= len(busy.values) <= points
    assert busy.values == pytest.approx([0.5] * len(busy.values), abs=0.05)
    assert errors.values[-1] == count - 1
    assert power.values == pytest.approx([(each - START_NS) / APART_NS for each in power.times_ns], abs=0.01)


def test_an_unknown_quantity_is_named_with_the_nearest(database):
    with pytest.raises(BadInput, match="Did you mean 'utilization_ratio'"):
        read_readings(database, "utilisation")
