import math
import sqlite3
import time
from contextlib import closing

from msgspec.structs import replace

from rlmonitor.schema.hardware import Reading
from rlmonitor.store.database import path_of
from tests.support.uploads import Feed, posting_to, steps_of


def reward(value, steps):
    return [(step, {"reward": value + step % 3 / 100}) for step in steps]


def collapses(server):
    return [(each["attempt"], each["firing"], each["ending"]) for each in server.alerts("test/run", "reward_collapse")]


def test_detectors_carry_on_across_restarts_and_resumes(server):
    feed = Feed(posting_to(server))
    feed.log(reward(0.8, range(1, 61)))
    for steps in (range(61, 75), range(75, 80)):
        server.kill()
        server.start()
        feed.log(reward(0, steps))
        assert collapses(server) == [(1, True, "")]
    resumed = Feed(posting_to(server))
    resumed.log(reward(0.8, range(55, 58)))
    assert collapses(server) == [(1, False, "new attempt")]
    resumed.log(reward(0, range(58, 70)))  # too early to tell, but for the first attempt's steps
    assert collapses(server)[1:] == [(2, True, "")]


def test_a_warning_that_turns_critical_within_the_first_upload_has_not_recovered(server):
    Feed(posting_to(server)).log((step, {"grad_norm": 1 if step < 4 else math.nan}) for step in range(1, 9))
    endings = [(each["severity"], each["ending"]) for each in server.alerts("test/run", "nonfinite")]
    assert endings == [("warning", "escalated"), ("critical", "")]


def test_one_unreadable_file_costs_only_its_run(server):
    for run in ("test/sound", "test/corrupt", "test/future"):
        Feed(posting_to(server), run).log([(1, {"a": 1})])
    server.stop()
    path_of(server.home.runs, "test/corrupt").write_bytes(b"not a database" * 1000)
    with closing(sqlite3.connect(path_of(server.home.runs, "test/future"))) as database:
        database.execute("PRAGMA user_version = 99")
    server.start()
    assert server.get("series", run="test/sound", key="a")["values"] == [1]
    complaints = {run["run"]: run["unreadable"] for run in server.get("runs") if run["unreadable"]}
    assert sorted("upgrade rlmonitor" in complaint for complaint in complaints.values()) == [False, True]
    for name in complaints:
        assert server.http.get("/api/v1/series", params={"run": name, "key": "a"}).status_code == 503
        assert server.http.delete("/api/v1/runs", params={"run": name}).status_code == 200


def test_a_memory_warning_from_readings_outlasts_a_restart(server):
    feed, origin_ns = Feed(posting_to(server)), time.time_ns() - 300 * 60 * 10**9

    def train(steps):
        for step in steps:
            time_ns, memory = (
                origin_ns + step * 60 * 10**9,
                {"memory_used_bytes": 6e10 + step * 1e8, "memory_total_bytes": 1e11},
            )
            (block,) = steps_of([(step, {"reward": 1, "timing_s/step": 60})])
            feed.send(readings=[Reading("host", time_ns, 60, memory)], steps=[replace(block, times_ns=[time_ns])])

    train(range(1, 101))
    server.kill()
    server.start()
    train(range(101, 201))
    assert [each["firing"] for each in server.alerts("test/run", "memory_exhaustion")] == [True]
