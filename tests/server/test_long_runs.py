"""What the server holds of a run does not grow with its age."""

import gc
import time
import tracemalloc
from itertools import count

import pytest

from rlmonitor.schema.records import Heartbeat, Metric, Phase, Process
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store.metrics import read_metrics
from tests.support.uploads import Feed

MINUTE_NS = 60 * 10**9
FLAT_BYTES = 60_000


@pytest.fixture
def monitor(home):
    made = Monitor(Home(home), Settings())
    yield made
    made.close()


def bytes_kept(work):
    """By a third round of `work`. The first fills caches, and the second replaces what the first left."""
    work()
    sizes = []
    tracemalloc.start()
    try:
        for _ in range(2):
            work()
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    return sizes[1] - sizes[0]


def test_workers_that_have_left_are_forgotten(monitor):
    feed, minutes, start_ns = Feed(monitor.ingest), count(), time.time_ns() - 2000 * MINUTE_NS

    def hours_of_workers():
        payloads = []
        for _ in range(300):
            minute = next(minutes)
            feed.process, now_ns = Process(id=f"worker-{minute}"), start_ns + minute * MINUTE_NS
            phases = [Phase(1, 0, "worker" if minute % 2 else f"worker_{minute}", "score", now_ns, now_ns + 10**9)]
            payloads.append(feed.payload(phases=phases, heartbeat=Heartbeat(time_ns=now_ns, leaving=True)))
        feed.post(*payloads)

    assert bytes_kept(hours_of_workers) < 2 * FLAT_BYTES  # the names of their lanes stay
    [run] = monitor.open_runs()
    assert len(run.judging_of(run.newest[0]).hangs.history.tracks["worker", "score"].durations_ns) == 20


def test_alerts_that_are_over_are_kept_only_in_the_store(monitor):
    rule = {"name": "too_high", "key": "value", "above": 1}
    feed, steps = Feed(monitor.ingest, alerts={"rules": [rule]}), count(1)
    feed.log([(0, {"value": 0})])

    def flap():
        feed.log((next(steps), {"value": 2 * (row // 4 % 2)}) for row in range(2048))

    assert bytes_kept(flap) < FLAT_BYTES
    with monitor.read("test/run") as database:
        assert database.execute("SELECT count(*) FROM alerts").fetchone()[0] == 3 * 256


def test_earlier_attempts_are_let_go_and_can_still_be_added_to(monitor):
    feeds, metrics = [], [Metric("counter", "calls", {"tool": str(tool)}, 1) for tool in range(200)]

    def restarts():
        for _ in range(5):
            feeds.append(feed := Feed(monitor.ingest))
            payloads = [feed.payload(metrics=metrics)]
            for rank in range(100):
                feed.process = Process(id=f"rank-{rank}")
                payloads.append(feed.payload(heartbeat=Heartbeat(time_ns=time.time_ns())))
            feed.post(*payloads)

    assert bytes_kept(restarts) < FLAT_BYTES
    late = feeds[0].payload(metrics=metrics)
    assert [feeds[0].post(late).stored for _ in range(2)] == [1, 0]
    with monitor.read("test/run") as database:
        assert {metric.value for metric in read_metrics(database, 1)} == {2}


def test_a_job_that_goes_on_beside_a_later_one_leaves_nothing_behind(monitor):
    earlier, _, ids = Feed(monitor.ingest), Feed(monitor.ingest), count(1)

    def nested_phases():
        now_ns = time.time_ns()
        phases = [Phase(next(ids), next(ids), "driver", "inner", now_ns, now_ns) for _ in range(2000)]
        earlier.send(phases=phases, heartbeat=Heartbeat(time_ns=now_ns))

    assert bytes_kept(nested_phases) < FLAT_BYTES
