"""A trace with real kernels and CUDA memory events, against torch's own account of it."""

import json

import pytest

PROFILED = """
import json
import torch
from torch.profiler import ProfilerActivity, profile, record_function

model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(4))).cuda()
batch = torch.randn(2048, 4096)
model(batch.cuda()).sum().backward()
model.zero_grad()
torch.cuda.synchronize()
torch.cuda.reset_peak_memory_stats()
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], profile_memory=True, with_stack=True) as trace:
    with record_function("forward"):
        loss = model(batch.cuda()).square().mean()
        torch.cuda.synchronize()
    with record_function("backward"):
        loss.backward()
        torch.cuda.synchronize()
(HERE / "actor").mkdir()
trace.export_chrome_trace(str(HERE / "actor/trace.json"))

on_device = [each for each in trace.events() if each.device_type.name == "CUDA" and not each.is_user_annotation]
copies = sum(each.device_time for each in on_device if each.name.startswith(("Memcpy", "Memset")))
own = {
    "compute_us": sum(each.device_time for each in on_device) - copies,
    "copy_us": copies,
    "peak_allocated_bytes": torch.cuda.max_memory_allocated(),
    "peak_reserved_bytes": torch.cuda.max_memory_reserved(),
}
(HERE / "own.json").write_text(json.dumps(own))
"""


def test_time_and_memory_equal_torch_s_own_figures(job, cli, tmp_path):
    job(PROFILED).wait()
    own = json.loads((tmp_path / "own.json").read_text())

    (capture,) = json.loads(cli("profile", "timeline", tmp_path / "actor", "--json"))["captures"]
    for name in ("compute_us", "copy_us"):
        assert capture[name] == pytest.approx(own[name], rel=1e-3)
    assert [stage["name"] for stage in capture["stages"]] == ["forward", "backward"]

    (device,) = json.loads(cli("profile", "memory", tmp_path / "actor", "--json"))["devices"]
    for name in ("peak_allocated_bytes", "peak_reserved_bytes"):
        assert device[name] == own[name]
    assert "aten::linear" in {block["operator"] for block in device["blocks"]}
    assert any("forward" in frame for stack in device["stacks"] for frame in stack)
