"""Jobs whose tensors, hangs and errors are on the GPU."""

import pytest

TENSORS = """
import torch

rlmonitor.init("p", "r")
logprobs = torch.tensor([-0.5, -1.0, -2.0], device="cuda", dtype=torch.bfloat16, requires_grad=True)
rlmonitor.log({"loss": logprobs.sum(), "tokens": torch.tensor([3], device="cuda")}, step=torch.tensor(7, device="cuda"))
rollout = {"prompt": "a", "response": "b", "group": "g", "logprobs": logprobs, "reward": logprobs[0]}
rlmonitor.log_rollouts([{**rollout, "token_ids": torch.arange(3, device="cuda")}], step=7)
"""
HANG = """
import torch

def wait_for_kernel():
    torch.cuda._sleep(40 * 10**9)  # clock cycles
    torch.cuda.synchronize()

torch.zeros(1, device="cuda")
rlmonitor.init("p", "r", alerts={"stall": {"min_seconds": 3}})
for step in range(30):
    with rlmonitor.phase("update"):
        time.sleep(0.05)
    rlmonitor.log({"reward": 1})
with rlmonitor.phase("update"):
    wait_for_kernel()
"""
OUT_OF_MEMORY = """
import torch

rlmonitor.init("p", "r")
torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
"""


def test_tensors_on_the_device_are_read(server, job):
    assert job(TENSORS).wait() == ""
    assert server.get("series", run="p/r", key="loss") == {"steps": [7], "values": [-3.5]}
    (rollout,) = server.get("rollouts", run="p/r")["rollouts"]
    assert (rollout["reward"], rollout["length"]) == (pytest.approx(-0.5), 3)
    assert server.run("p/r")["dropped"] == 0


def test_a_wait_for_a_kernel_is_a_stall_with_its_stack(server, job):
    trainer = job(HANG)
    assert "update" in server.wait_for_alert("p/r", "stall")["summary"]
    trainer.wait()
    assert "wait_for_kernel" in str(server.alerts("p/r", "stall"))


def test_running_out_of_memory_is_named(server, job):
    job(OUT_OF_MEMORY).wait(status=1)
    assert "CUDA out of memory" in server.wait_for_alert("p/r", "run_failed")["summary"]
