"""Real TRL, watched through `rlmonitor.attach`."""

import json
from pathlib import Path
from statistics import mean

import pytest

from tests.hooks.checks import assert_finished_quietly, following, phase_counts
from tests.hooks.rollout_checks import assert_trl_rollouts_match
from tests.verl_cpu.job import SECONDS, started

pytestmark = [pytest.mark.trainer, pytest.mark.timeout(SECONDS + 300)]


@pytest.fixture
def train(trl_python, server, tmp_path):
    def train(name):
        with started([trl_python, Path(__file__).with_name("trl_job.py"), tmp_path, name], tmp_path) as job:
            job.wait()
        assert [line for line in job.log.splitlines() if "rlmonitor:" in line and f" in trl/{name}:" not in line] == []
        return f"trl/{name}"

    return train


def test_a_healthy_run_is_recorded_whole_and_pages_nobody(train, server, tmp_path):
    run = train("healthy")
    row = assert_finished_quietly(server, run)
    assert (row["step"], row["total_steps"], row["attempts"]) == (320, 320, 1)
    assert [alert for alert in server.alerts(run) if alert["severity"] == "critical"] == []

    logged = {}
    for entry in json.loads((tmp_path / "state.json").read_text())["log_history"][:-1]:
        for key in entry.keys() - {"step", "total_flos"}:  # the printing callback takes the latter away
            logged.setdefault(key, {})[entry["step"]] = entry[key]
    assert {"reward", "entropy", "grad_norm", "eval_reward"} <= logged.keys()
    for key, by_step in logged.items():
        assert server.get("series", run=run, key=key) == {"steps": [*by_step], "values": [*by_step.values()]}, key
    assert mean(logged["reward"][step] for step in range(300, 321)) > 0.8

    counts = {name: count for (_, name), count in phase_counts(server, run).items()}
    assert [counts[name] for name in ("startup", "step", "validation", "save_checkpoint")] == [1, 320, 2, 1]
    assert counts["backward"] == counts["optimizer"] == 320
    assert counts["gen"] == counts["reward"] > 320
    config = server.get("run", run=run)["config"]
    assert config["num_generations"] == 8
    assert "0123456789" not in str(config)
    assert_trl_rollouts_match(server, run)


def test_a_raised_learning_rate_raises_reward_collapse(train, server, tmp_path):
    with following(tmp_path, "trl/followed"):
        run = train("collapse")
        assert server.wait_for_state("trl/followed", "finished")["step"] == 320
    server.wait_for_state(run, "finished")
    rewards = server.get("series", run=run, key="reward")["values"]
    assert mean(rewards[260:280]) > 0.8 > 2 * mean(rewards[300:])
    alert = server.wait_for_alert(run, "reward_collapse")
    assert alert["severity"] == "critical"
    assert 280 < alert["step"] <= 300
    assert 280 < server.wait_for_alert("trl/followed", "reward_collapse")["step"] <= 300


def test_an_error_in_training_fails_the_run_though_the_script_handles_it(train, server):
    run = train("crash")
    row = server.wait_for_state(run, "failed")
    assert (row["step"], row["reason"]) == (3, "ValueError: the reward function broke on request")
    failed = {each["name"] for each in server.get("phases", run=run) if each.get("error")}
    assert failed == {"step", "reward"}
