import subprocess
import time

from prometheus_client.parser import text_string_to_metric_families

from rlmonitor.schema.records import Heartbeat, Metric, Phase, Target
from tests.support.server import Server
from tests.support.uploads import Feed, posting_to
from tests.support.waiting import wait_until

ODD = 'a "b" \\ {c} é'


def samples(server):
    page = server.http.get("/metrics").text
    found = [
        (each.name, each.labels, each.value)
        for family in text_string_to_metric_families(page)
        for each in family.samples
    ]
    assert len({(name, frozenset(labels.items())) for name, labels, _ in found}) == len(found)
    return found


def test_the_page_passes_promtool_and_text_stays_text(server):
    run, now = f"odd/{ODD}", time.time_ns()
    feed = Feed(posting_to(server), run)
    feed.collapse()
    feed.log([(80, {f"{ODD}\n": 2})])
    feed.send(
        phases=[Phase(1, 0, ODD, ODD, now - 3 * 10**9, now)],
        heartbeat=Heartbeat(time_ns=now, open_phases=[Phase(2, 0, "rank_0", "load", now)]),
        metrics=[
            Metric("counter", "tool.calls", {"tool-name": ODD}, 3),
            Metric("gauge", "queue_depth", {"run": "mine"}, 4),
            Metric("histogram", "wait_seconds", {}, 0.3, {15: 3}),
        ],
    )
    response = server.http.get("/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    checked = subprocess.run(["promtool", "check", "metrics"], input=response.content, capture_output=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    found = samples(server)
    for name, labels, value in [
        ("rl_step", {}, 80),
        ("rl_reward", {}, 0.01),
        ("rl_scalar", {"key": f"{ODD}\n"}, 2),
        ("rl_phase_seconds_total", {"phase": ODD}, 3),
        ("rl_alert_firing", {"alert": "reward_collapse", "severity": "critical"}, 1),
        ("tool_calls_total", {"tool_name": ODD}, 3),
        ("queue_depth", {"exported_run": "mine"}, 4),
        ("wait_seconds_bucket", {"le": "0.1"}, 3),
        ("wait_seconds_bucket", {"le": "0.05"}, 0),
    ]:
        assert (name, {"run": run, **labels}, value) in found


def test_names_that_collide_stay_apart(server):
    feed = Feed(posting_to(server))
    feed.log([(5, {"reward": 1})])
    names = ["a.b", "a-b", "a_b", "rl_step", "1st", "x_count"]
    gauges = [Metric("gauge", name, {}, 100 + place) for place, name in enumerate(names)]
    feed.send(metrics=[*gauges, Metric("histogram", "x", {}, 1, {0: 1})])
    values = {name: value for name, labels, value in samples(server) if labels == {"run": "test/run"}}
    assert (values["a_b"], values["rl_step"]) == (102, 5)
    assert set(range(100, 106)) <= set(values.values())


def test_an_ended_run_stays_to_be_scraped_and_then_leaves(home):
    with Server(home, RLMONITOR_LINGER_SECONDS="4") as server:
        feed = Feed(posting_to(server))
        feed.log([(1, {"reward": 0.5})])
        feed.send(targets=[Target(address="https://host:1/stats", job="vllm", labels={"__address__": "x"})])
        labels = {
            "_address__": "x",
            "job": "vllm",
            "run": "test/run",
            "__scheme__": "https",
            "__metrics_path__": "/stats",
        }
        assert server.get("targets") == [{"targets": ["host:1"], "labels": labels}]
        feed.end()
        assert ("rl_reward", {"run": "test/run"}, 0.5) in samples(server)
        assert server.get("targets") == []
        wait_until(lambda: "test/run" not in server.http.get("/metrics").text)
        assert server.get("series", run="test/run", key="reward")["values"] == [0.5]
