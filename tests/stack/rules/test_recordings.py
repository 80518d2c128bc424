"""Engines and exporters come out in one vocabulary, with the right values."""

import os
from pathlib import Path

import pytest

from tests.stack.rules import scrapes
from tests.stack.rules.promtool import check, scraped

MIB = 2**20


def expect(inputs, expected):
    """A number is the sum over a query's series. None means that it has none."""
    sums = {promql: {} if value is None else {"{}": value} for promql, value in expected.items()}
    check(inputs, values=[("1m", f"round(sum({promql}) * 1000) / 1000", value) for promql, value in sums.items()])


def engine(page, job):
    return scraped(page, job=job, instance="node-1:8000", run="team/run", replica="0")


def test_vllm_adds_its_engines_and_never_an_old_name_to_a_new():
    expected = {
        'rl_engine:requests_running{run="team/run", replica="0", job="vllm"}': 20,
        "rl_engine:requests_waiting": 4,
        "rl_engine:cache_usage_ratio": 0.5,
        "rl_engine:asleep": 0,
        "rl_engine:generation_tokens_total": 60_000,
        "rl_engine:requests_total": 1200,
        'rl_engine:finishes_total{finished_reason="length"}': 120,
        "rl_engine:prefix_hit_ratio": 0.25,
        "rl_engine:draft_acceptance_ratio": 0.25,
        "histogram_quantile(0.5, rl_engine:request_seconds_bucket)": 0.55,
    }
    expect(engine(scrapes.vllm, "vllm"), expected)


def test_old_vllm_with_underscores():
    expected = {
        "rl_engine:requests_running": 3,
        "rl_engine:cache_usage_ratio": 0.25,
        "rl_engine:prefix_hit_ratio": 0.75,
        'rl_engine:inter_token_seconds_bucket{le="+Inf"}': 600,
        "rl_engine:asleep": None,
    }
    expect(engine(scrapes.old_vllm, "vllm"), expected)


def test_sglang_counts_a_request_once():
    expected = {
        "rl_engine:requests_running": 12,
        "rl_engine:requests_waiting": 2,
        "rl_engine:cache_usage_ratio": 0.75,
        "rl_engine:preemptions_total": 120,
        "rl_engine:generation_tokens_total": 24_000,
        "rl_engine:prefix_hit_ratio": 0.5,
        'rl_engine:queue_seconds_bucket{le="+Inf"}': 1200,
    }
    expect(engine(scrapes.sglang, "sglang"), expected)


def test_dcgm():
    expected = {
        'rl_device_utilization_ratio{host="gpu-1", device="0", vendor="nvidia"}': 0.75,
        "rl_device_memory_used_bytes": 1024 * MIB,
        "rl_device_memory_total_bytes": 4096 * MIB,
        "rl_device_clock_hertz": 1.5e9,
        "rl_device_throttled_thermal": 1,
        "rl_device_throttled_power": 0,
        "rl_device_throttled_hardware": 0,
        "rl_device_ecc_corrected_total": 2,
        "rl_device_last_xid": None,
    }
    expect(scraped(scrapes.dcgm, job="dcgm", instance="10.0.0.1:9400"), expected)


def test_npu():
    expected = {
        'rl_device_utilization_ratio{host="[fd00::1]", device="0", vendor="ascend"}': 0.5,
        'rl_device_memory_used_bytes{device="0"}': 2048 * MIB,
        'rl_device_memory_used_bytes{device="1"}': 1024 * MIB,
        'rl_device_memory_total_bytes{device="1"}': 4096 * MIB,
        'rl_device_healthy{device="0"}': 1,
        'rl_device_healthy{device="1"}': None,
    }
    expect(scraped(scrapes.npu, job="npu", instance="[fd00::1]:8082"), expected)


def test_node():
    expected = {
        'rl_host_cpu_utilization_ratio{host="gpu-1"}': 0.25,
        "rl_host_memory_used_bytes": 600,
        "rl_host_disk_used_bytes": 900,
        "rl_host_disk_read_bytes_total": 60,
        "rl_host_network_sent_bytes_total": 60,
    }
    expect(scraped(scrapes.node, job="node", instance="10.0.0.1:9100"), expected)


def test_a_host_label_names_the_host():
    inputs = scraped(scrapes.dcgm, job="dcgm", instance="10.0.0.1:9400", host="rack-7")
    expect(inputs, {'rl_device_power_watts{host="rack-7"}': 400, "rl_device_power_watts": 400})


def test_an_exporter_gives_only_what_the_job_does_not_sample():
    own = {'rl_device_power_watts{run="team/run", host="gpu-1", device="0"}': "410 410 410"}
    inputs = own | scraped(scrapes.dcgm, job="dcgm", instance="10.0.0.1:9400")
    expect(inputs, {"rl_device_power_watts": 410, "rl_device_temperature_celsius": 60})


REAL_SCRAPES = {
    "vllm/metrics_qwen3.txt": (
        "vllm",
        {
            "rl_engine:requests_waiting": 2,
            "rl_engine:generation_tokens_total": 6_723_875,
            "rl_engine:asleep": 0,
            'count(rl_engine:inter_token_seconds_bucket{le="+Inf"})': 1,
            'count({__name__=~"rl_engine:.+_bucket", le="+Inf"})': 8,
        },
    ),
    "sglang/metrics_recent.retyped.txt": (
        "sglang",
        {"rl_engine:requests_total": 150, "rl_engine:prefix_hit_ratio": 0.997, "rl_engine:has_reported": 1},
    ),
    "sglang/metrics_0.4_docs.txt": (
        "sglang",
        {"rl_engine:generation_tokens_total": 8, 'rl_engine:inter_token_seconds_bucket{le="+Inf"}': 1},
    ),
    "dcgm/t4.retyped.txt": (
        "dcgm",
        {'rl_device_power_watts{host="424773df46e0"}': 8.969, "count(rl_device_memory_total_bytes)": 1},
    ),
    "dcgm/h100_8gpu_sampled.txt": ("dcgm", {'count(rl_device_temperature_celsius{host="gpu-node-1"})': 8}),
    "npu-exporter/prometheus_metrics.txt": ("npu", {'rl_device_healthy{host="node-1"}': 8}),
}


@pytest.mark.skipif("RL_SAMPLES" not in os.environ, reason="RL_SAMPLES names no folder of real scrapes")
@pytest.mark.parametrize("name", REAL_SCRAPES)
def test_real_scrapes(name):
    (job, expected), text = REAL_SCRAPES[name], Path(os.environ["RL_SAMPLES"], name).read_text()
    inputs = (
        engine(lambda _: text, job)
        if job in ("vllm", "sglang")
        else scraped(lambda _: text, job=job, instance="node-1:1")
    )
    expect(inputs, expected)
