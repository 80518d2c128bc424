"""The sampler on a real driver, against nvidia-smi."""

import subprocess
import time

import pytest

from tests.hardware.test_jobs import QUICK, scrape
from tests.support.waiting import wait_until

MIB = 1 << 20
# Each quantity's field in nvidia-smi, that field's unit, and how far two readings a moment apart may differ.
FIELDS = {
    "utilization_ratio": ("utilization.gpu", 0.01, 0.05),
    "memory_used_bytes": ("memory.used", MIB, MIB),
    "memory_total_bytes": ("memory.total", MIB, MIB),
    "power_watts": ("power.draw", 1, 40),
    "power_limit_watts": ("enforced.power.limit", 1, 0),
    "temperature_celsius": ("temperature.gpu", 1, 3),
    "clock_hertz": ("clocks.sm", 1e6, 150e6),
    "memory_clock_hertz": ("clocks.mem", 1e6, 0),
    "ecc_corrected_total": ("ecc.errors.corrected.volatile.total", 1, 0),
    "ecc_uncorrected_total": ("ecc.errors.uncorrected.volatile.total", 1, 0),
    "throttled_power": ("clocks_event_reasons.sw_power_cap", 1, 0),
    "throttled_thermal": ("clocks_event_reasons.sw_thermal_slowdown", 1, 0),
    "throttled_hardware": ("clocks_event_reasons.hw_slowdown", 1, 0),
}
TRAINER = """
rlmonitor.init("p", "r")
rlmonitor.log({"reward": 1})
wait_for("work")
import torch

held = torch.empty(4 << 30, dtype=torch.uint8, device="cuda")
matrix = torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda")
while not (HERE / "end").exists():
    for _ in range(100):
        matrix @ matrix
    torch.cuda.synchronize()
    reached("working")
"""


def nvidia_smi(query):
    command = ["nvidia-smi", "--id=0", query, "--format=csv,noheader,nounits"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def assert_agreement(server):
    printed = nvidia_smi("--query-gpu=" + ",".join(field for field, _, _ in FIELDS.values())).split(", ")
    ours, expected = scrape(server, "rl_device_", device="0"), {}
    for (name, (_, unit, tolerance)), text in zip(FIELDS.items(), printed, strict=True):
        if "N/A" not in text:
            expected[name] = pytest.approx(float({"Active": 1, "Not Active": 0}.get(text, text)) * unit, abs=tolerance)
    assert {name: ours[name] for name in FIELDS if name in ours} == expected
    return ours


def test_readings_agree_with_nvidia_smi_at_rest_and_at_work(server, job):
    trainer = job(TRAINER, **QUICK)
    wait_until(lambda: scrape(server, "rl_device_", device="0"))
    time.sleep(2)
    assert nvidia_smi("--query-compute-apps=pid") == "", "sampling made a CUDA context"
    assert assert_agreement(server)["utilization_ratio"] == 0

    trainer.allow("work")
    trainer.await_("working")
    time.sleep(12)  # for power and heat to settle
    working = assert_agreement(server)
    assert working["utilization_ratio"] > 0.9
    assert working["memory_used_bytes"] > 4 << 30
    assert (working["up"], working["xid_errors_total"]) == (1, 0)
    trainer.allow("end")
    trainer.wait()
    assert server.alerts("p/r") == []
