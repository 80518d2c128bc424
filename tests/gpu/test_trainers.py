"""verl and TRL, training on the GPU. verl's rollouts still come from the stand-in engine."""

import json
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.hooks.checks import assert_finished_quietly, assert_scalars_match, phase_counts
from tests.hooks.rollout_checks import assert_trl_rollouts_match, assert_verl_rollouts_match
from tests.support.trainers import write_toy
from tests.verl_cpu.job import ACTOR, started, training

ON_GPU = {"CPU_VERL_ON_GPU": "1", "RLMONITOR_HARDWARE__INTERVAL_SECONDS": "0.5"}
PROFILER = f"""
    global_profiler.tool=torch global_profiler.steps=[3] {ACTOR}.profiler.enable=True {ACTOR}.profiler.all_ranks=True
    {ACTOR}.profiler.tool_config.torch.contents=[cpu,cuda,memory] {ACTOR}.profiler.tool_config.torch.discrete=True
"""


def assert_the_gpu_was_seen_at_work(server, run):
    (series,) = server.get("hardware", run=run, quantity="memory_used_bytes")
    assert min(series["values"]) < 100 << 20 < max(series["values"])


@pytest.mark.parametrize("trainer", ["sync", "legacy"])
def test_verl_is_recorded_whole_with_its_gpu_and_its_profile(server, cli, tmp_path, trainer):
    if trainer == "legacy" and not version("verl").startswith("0.9."):
        pytest.skip("verl 0.10 has no legacy trainer")
    toy, run = write_toy(sys.executable, tmp_path / "toy"), f"toy/{trainer}"
    settings = ["trainer.device=cuda", "++ray_kwargs.ray_init.num_gpus=1", *PROFILER.split()]
    with training(sys.executable, toy, tmp_path, trainer, *settings, **ON_GPU) as job:
        job.wait()
    assert_finished_quietly(server, run)
    assert_scalars_match(server, run, job)
    assert_verl_rollouts_match(server, run, job)
    assert phase_counts(server, run)["rank_0", "actor_update"] == 5
    assert_the_gpu_was_seen_at_work(server, run)

    captures = json.loads(cli("profile", "timeline", tmp_path / "outputs/profile", "--json"))["captures"]
    (update,) = [each for each in captures if "update" in each["role"]]
    assert (update["rank"], update["step"]) == (0, 3)
    assert update["compute_us"] > 0


def test_trl_is_recorded_whole_with_its_gpu(server, tmp_path):
    script = Path(__file__).parents[1] / "hooks/trl_job.py"
    with started([sys.executable, script, tmp_path, "healthy"], tmp_path, **ON_GPU) as job:
        job.wait()
    assert assert_finished_quietly(server, "trl/healthy")["step"] == 320
    assert [alert for alert in server.alerts("trl/healthy") if alert["severity"] == "critical"] == []
    assert_trl_rollouts_match(server, "trl/healthy")
    assert max(server.get("hardware", run="trl/healthy")[0]["values"]) > 0
