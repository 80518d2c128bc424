import time

import pytest

from rlmonitor.collector.clock import Clock


@pytest.mark.parametrize("offset_seconds", [-3600, 0, 3600])
def test_it_follows_a_better_clock(offset_seconds):
    clock, asked_ns = Clock(), time.monotonic_ns()
    origin_ns = clock.origin_ns
    clock.follow(clock.now_ns() + offset_seconds * 10**9, asked_ns)
    round_trip_ns = time.monotonic_ns() - asked_ns
    assert abs(clock.origin_ns - origin_ns - offset_seconds * 10**9) <= (round_trip_ns + 10**6 if offset_seconds else 0)


def test_a_jump_of_the_hosts_clock_does_not_move_it(monkeypatch):
    clock = Clock()
    before = clock.now_ns()
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    assert clock.now_ns() >= before
