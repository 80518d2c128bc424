import math
import struct
import threading
from decimal import Decimal

import numpy as np
import pytest

import rlmonitor
from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.histogram import BUCKET_BOUNDS


def rows(blocks):
    found = []
    for block in blocks:
        cells = struct.iter_unpack(f"<{len(block.keys)}d", block.values)
        found += [(step, dict(zip(block.keys, row, strict=True))) for step, row in zip(block.steps, cells, strict=True)]
    return found


def test_the_public_names():
    assert sorted(rlmonitor.__all__) == sorted(
        [
            "Rollout",
            "add_target",
            "attach",
            "count",
            "finish",
            "gauge",
            "init",
            "log",
            "log_rollouts",
            "observe",
            "phase",
        ]
    )


def test_numbers_of_every_kind_are_read_when_logged(drained):
    array = np.array([2.0])
    values = {"int": 1, "array": array, "half": np.float16(3), "flag": np.True_, "decimal": Decimal(5), "inf": math.inf}
    for _ in range(2):  # the second call knows the keys
        rlmonitor.log(values)
    array[0] = -1
    expected = {"int": 1, "array": 2, "half": 3, "flag": 1, "decimal": 5, "inf": math.inf}
    assert rows(drained("steps")) == [(1, expected), (2, expected)]


@pytest.mark.parametrize("bad", [None, "0.5", b"1", [1, 2], np.ones(2), object(), 10**400])
def test_a_value_that_is_no_number_costs_only_its_key(drained, bad):
    rlmonitor.log({"a": 1, "b": 2}, 1)
    rlmonitor.log({"a": 3, "b": bad}, 2)
    assert rows(drained("steps")) == [(1, {"a": 1, "b": 2}), (2, {"a": 3})]
    assert drained("dropped") == [{"not_a_number": 1}]


def test_steps_and_nested_keys(drained):
    rlmonitor.log({"a": {"b": 1}, 7: 2}, np.int64(10))
    rlmonitor.log({"a": 1})
    rlmonitor.log({"a": 1}, 4.0)
    assert rows(drained("steps")) == [(10, {"a/b": 1, "7": 2}), (11, {"a": 1}), (4, {"a": 1})]


@pytest.mark.parametrize(
    "call",
    [
        lambda: rlmonitor.log([1]),
        lambda: rlmonitor.log({"a": 1}, 1.5),
        lambda: rlmonitor.count("a", math.nan),
        lambda: rlmonitor.observe("a", math.inf),
        lambda: rlmonitor.gauge("a", None),
        lambda: rlmonitor.add_target("http://user:password@host:1"),
        lambda: rlmonitor.init("", "name"),
    ],
)
def test_strict_mode_raises_on_bad_arguments(drained, call):
    with pytest.raises(BadInput):
        call()


def test_counts_from_many_threads_add_up(drained):
    def work():
        for _ in range(20_000):
            rlmonitor.count("calls", kind="a")

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        drained("metrics")
    assert sum(metric.value for metric in drained("metrics")) == 80_000


def test_a_histogram_tells_microseconds_from_hours(drained):
    for seconds in (2e-6, 1.0, 1.0, 3 * 3600):
        rlmonitor.observe("latency", seconds)
    (histogram,) = drained("metrics")
    assert {BUCKET_BOUNDS[bucket]: count for bucket, count in histogram.buckets.items()} == {2.5e-6: 1, 1: 2, 25_000: 1}


def test_a_label_that_never_repeats_is_bounded_and_counted(drained):
    for request in range(limits.BUFFERED_SERIES + 5):
        rlmonitor.gauge("latency", 1.0, request=request)
    assert len(drained("metrics")) == limits.BUFFERED_SERIES
    assert drained("dropped") == [{"too_many_label_sets": 5}]
