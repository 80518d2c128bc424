import time

import numpy as np

from rlmonitor.schema.hardware import Reading
from rlmonitor.schema.records import Phase
from rlmonitor.schema.rollouts import RolloutStep, StoredRollout
from rlmonitor.store.database import path_of
from tests.support.server import Server
from tests.support.uploads import Feed, posting_to, steps_of

KIB_AS_GIB = 2**-20
BUDGETS = {"PHASES": 2000 * KIB_AS_GIB, "READINGS": 20 * KIB_AS_GIB, "ROLLOUTS": 500 * KIB_AS_GIB}
PHASES, READINGS, ROLLOUTS = 5000, 256, 4


def send_step(feed, step, random):
    origin_ns = time.time_ns() - 10**15 + step * READINGS * 10**9
    phases = [Phase(step * PHASES + n, 0, "rank_0", "work", origin_ns + n, origin_ns + n + 1) for n in range(PHASES)]
    readings = [
        Reading("host", origin_ns + n * 10**9, 1, {"memory_used_bytes": random.uniform(0, 1e12)})
        for n in range(READINGS)
    ]
    rollouts = [
        StoredRollout(index=n, prompt=f"prompt {step}", response=random.bytes(5000).hex(), reward=1)
        for n in range(ROLLOUTS)
    ]
    part = RolloutStep(step=step, total=ROLLOUTS, rollouts=rollouts)
    feed.send(steps=steps_of([(step, {"value": step})]), phases=phases, readings=readings, rollouts=[part])


def test_a_long_run_is_warned_about_and_then_keeps_its_latest_bulk_and_all_its_steps(home):
    random, sizes, warned_at = np.random.default_rng(0), [], {}
    with Server(home, **{f"RLMONITOR_STORE__{kind}_GIB": str(size) for kind, size in BUDGETS.items()}) as server:
        feed = Feed(posting_to(server))
        for step in range(1, 81):
            send_step(feed, step, random)
            for alert in server.alerts("test/run", "storage_budget"):
                warned_at.setdefault(alert["subject"], server.run("test/run")["dropped_by_reason"])
            if step % 40 == 0:
                server.stop()
                sizes.append(path_of(server.home.runs, "test/run").stat().st_size)
                server.start()
        assert sorted(warned_at) == ["phases", "readings", "rollouts"]
        assert all(f"{kind}_budget" not in dropped for kind, dropped in warned_at.items() if kind != "readings")
        assert len(server.alerts("test/run", "storage_budget")) == 3
        assert sizes[1] < 1.25 * sizes[0]

        dropped = server.run("test/run")["dropped_by_reason"]
        assert server.get("series", run="test/run", key="value")["values"] == list(range(1, 81))
        phases = server.get("phases", run="test/run")
        assert (len(phases) + dropped["phases_budget"], phases[-1]["id"]) == (80 * PHASES, 81 * PHASES - 1)
        page = server.get("rollouts", run="test/run", q="prompt", limit=1000)
        assert (page["total"] + dropped["rollouts_budget"], page["rollouts"][-1]["step"]) == (80 * ROLLOUTS, 80)
        assert server.http.get("/api/v1/rollout", params={"run": "test/run", "id": 1}).status_code == 404
        assert dropped["readings_budget"] > 0
        assert server.get("hardware", run="test/run", quantity="memory_used_bytes", scope="host")[0]["values"]
