"""Each alert fires on its trouble, and stays silent on what only looks like it. A sample comes every 30 s."""

import pytest

from rlmonitor.stack.rules.files import GROUPS
from rlmonitor.stack.rules.model import AlertRule
from tests.stack.rules.promtool import check, series

RUN = 'o\'neil/a "b" \\ {{c}}'
ENGINE = {"run": RUN, "job": "vllm", "instance": "node-1:8000", "replica": "0"}
SGLANG = ENGINE | {"job": "sglang"}
SERVER = {"job": "rlmonitor", "instance": "monitor:8642"}
NAMED = "vllm at node-1:8000 (replica 0)"
GIB = 2**30


def ours(name, **labels):
    return series(name, SERVER | labels)


def vllm(up="1x120", **metrics):
    return {series("up", ENGINE): up} | {series(f"vllm:{name}", ENGINE): values for name, values in metrics.items()}


def dropped(reason, values):
    return {ours("rl_dropped_records_total", run=RUN, reason=reason): values}


def sending(pending, failed):
    failures = ours("rlmonitor_notifications_total", outcome="failed")
    return {ours("rlmonitor_notifications_pending"): pending, failures: failed}


def disk(values):
    return {ours("rlmonitor_disk_free_bytes"): values}


STATE = ours("rl_run_state", run=RUN, state="running")
RUNNING = {STATE: "1x120"}
DIED = vllm(up="1x9 0x110", num_requests_running="5x9 stale")
FROZEN = vllm(num_requests_waiting="7x120", generation_tokens_total="900x120", kv_cache_usage_perc="0.4x120")
FIRING = {ours("rl_alert_firing", run=RUN, alert="stall", severity="critical"): "1x120"}
EXPORTER = {"job": "dcgm", "instance": "node-1:9400"}


def thrashing(preempted, finished, cache="0.99x120"):
    return RUNNING | vllm(num_preemptions_total=preempted, request_success_total=finished, kv_cache_usage_perc=cache)


# The inputs, when it has fired, its labels and its summary.
TROUBLES = {
    "engine_down": (
        RUNNING | DIED,
        "55m",  # long after the engine's last metrics
        ENGINE | {"severity": "critical"},
        f"{NAMED} has not answered for 3 minutes, and the run is still going.",
    ),
    "engine_stuck": (
        RUNNING | FROZEN,
        "11m",
        ENGINE | {"severity": "critical"},
        f"{NAMED} has 7 requests waiting, and has generated no token for 10 minutes.",
    ),
    "engine_cache_full": (
        thrashing("0+10x120", "0+12x120"),
        "40m",
        ENGINE | {"severity": "warning"},
        f"The cache of {NAMED} is full: it preempted 600 requests in 30 minutes, "
        "at least one for every two that finished.",
    ),
    "exporter_down": (
        {series("up", EXPORTER): "1 0x119"},
        "6m",
        EXPORTER | {"severity": "warning"},
        "The dcgm exporter at node-1:9400 has not answered for 5 minutes.",
    ),
    "RlmonitorAlert": (
        FIRING,
        "0m",
        SERVER | {"run": RUN, "alert": "stall", "severity": "critical"},
        f"stall is firing in {RUN}.",
    ),
    "monitor_down": (
        {ours("up"): "1 0x119"},
        "6m",
        SERVER | {"severity": "critical"},
        "The rlmonitor server at monitor:8642 has not answered Prometheus for 5 minutes.",
    ),
    "monitor_disk_full": (
        disk(f"{GIB // 4}x120"),
        "3m",
        SERVER | {"severity": "critical"},
        "The disk of the monitor's home has 256MiB left.",
    ),
    "monitor_disk_filling": (
        disk(f"{15 * GIB}-{GIB // 16}x120"),
        "40m",
        SERVER | {"severity": "warning"},
        "The disk of the monitor's home has 10GiB left, and is on course to be full within 4 hours.",
    ),
    "notifications_failing": (
        sending("0 2x119", "0+1x120"),
        "6m",
        SERVER | {"severity": "warning"},
        "Sending has failed for 5 minutes, and 2 notifications are waiting.",
    ),
    "records_dropped": (
        RUNNING | dropped("buffer_full", "_x10 40x110"),
        "6m",
        SERVER | {"run": RUN, "reason": "buffer_full", "severity": "warning"},
        "40 records were dropped in the last 15 minutes: buffer_full.",
    ),
}

HEALTHY = {
    "an endpoint that never exported metrics": RUNNING | vllm(up="0x120"),
    "an endpoint with no engine metrics goes away": RUNNING | vllm(up="1x9 0x110"),
    "an engine is busy with a weight update": RUNNING
    | vllm(up="1x9 0x4 1x105", num_requests_running="5x9 stale _x4 5x105"),
    "engines end with their run": {STATE: "1x11 0x108"} | DIED,
    "an engine is no longer a target": RUNNING | vllm(up="1x9 0 0 stale", num_requests_running="5x9 stale"),
    "an address comes back with its metrics off": RUNNING
    | vllm(up="1x9 stale _x4 0x100", num_requests_running="5x9 stale"),
    "an engine of no run dies": {'up{job="vllm"}': "1x9 0x110", 'vllm:num_requests_running{job="vllm"}': "5x9 stale"},
    "an engine idles between generations": RUNNING | FROZEN | vllm(num_requests_waiting="0x120"),
    "an engine sleeps with its gauges frozen": RUNNING
    | FROZEN
    | {series("vllm:engine_sleep_state", ENGINE | {"sleep_state": "awake"}): "0x120"},
    "gauges are frozen during a long update": RUNNING
    | FROZEN
    | {ours("rl_open_phases", run=RUN, phase="update_actor"): "1x120"},
    "gauges are frozen while steps come": RUNNING
    | FROZEN
    | {ours("rl_step", run=RUN): "1x11 2x23 3x23 4x23 5x23 6x12"},
    "a long queue is being served": RUNNING | FROZEN | vllm(generation_tokens_total="0+5000x120"),
    "SGLang is in the middle of long responses": RUNNING
    | {
        series("sglang:num_queue_reqs", SGLANG): "50x120",
        series("sglang:generation_tokens_total", SGLANG): "900x120",
        series("sglang:token_usage", SGLANG): "0.2+0.005x120",
    },
    "SGLang is paused": RUNNING
    | {series("sglang:num_queue_reqs", SGLANG): "50x120", series("sglang:num_paused_reqs", SGLANG): "9x120"},
    "a large batch fills the cache": thrashing("0+10x120", "0+100x120"),
    "a few preemptions among few requests": thrashing("0+1x120", "0+1x120"),
    "requests are put back for a weight update": thrashing("0+10x120", "0+12x120", cache="0.5x120"),
    "an exporter restarts": {series("up", EXPORTER): "1x9 0x4 1x105"},
    "a muted alert": FIRING | {ours("rl_alert_muted", run=RUN, alert="stall"): "1x120"},
    "the server restarts": {ours("up"): "1x9 0x4 1x105"},
    "a small disk that does not fill": disk(f"{2 * GIB}x120"),
    "checkpoints land on a large disk": disk(f"{900 * GIB}-{5 * GIB}x120"),
    "a notification goes through at the third try": sending("0 1 1 0x117", "0 1 2x118"),
    "a trainer logs a string at each step": RUNNING | dropped("not_a_number", "1+1x120"),
    "an old spool with drops is taken in": {STATE: "0x120"} | dropped("buffer_full", "40x120"),
}


@pytest.mark.parametrize("name", TROUBLES)
def test_it_fires(name):
    inputs, time, labels, summary = TROUBLES[name]
    notes = {"summary": summary, "runbook": f"http://127.0.0.1:8642/runbooks#{labels.get('alert', name)}"}
    check(inputs, alerts=[(time, name, [(labels, notes)])])


@pytest.mark.parametrize("case", HEALTHY)
def test_nothing_fires_in_an_hour(case):
    check(HEALTHY[case], values=[("59m", 'count_over_time(ALERTS{alertstate="firing"}[1h])', {})])


def test_alerts_resolve():
    inputs = RUNNING | vllm(up="1x9 0x19 1x90", num_requests_running="5x9 stale _x19 5x90")
    firing = 'count(ALERTS{alertstate="firing"})'
    check(inputs | dropped("buffer_full", "40x120"), values=[("10m", firing, {"{}": 2}), ("16m", firing, {})])


def test_every_alert_is_covered():
    assert set(TROUBLES) == {rule.name for rules in GROUPS.values() for rule in rules if isinstance(rule, AlertRule)}
