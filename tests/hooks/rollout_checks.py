"""What a watched run of the toy task must show of its rollouts."""

import json
from statistics import mean

import pytest

from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.objectives.run_config import pick_algorithm
from tests.verl_cpu.toy import score

LIMIT = 8  # tokens in a response


def by_step(server, run, key):
    series = server.get("series", run=run, key=key)
    return dict(zip(series["steps"], series["values"], strict=True))


def assert_text_earned_its_reward(rollouts):
    assert rollouts
    for rollout in rollouts:
        assert rollout["reward"] == pytest.approx(score(rollout["response"], rollout["prompt"][0])["score"], abs=1e-6)
        assert len(rollout["tokens"]) == len(rollout["token_ids"]) == rollout["length"]


def assert_verl_rollouts_match(server, run, job):
    batches = [json.loads(line) for line in (job.directory / "batches.jsonl").read_text().splitlines()]
    steps = server.get("rollouts/steps", run=run, validation=False)
    assert [each["step"] for each in steps] == sorted(job.logged_by_verl()["critic/score/mean"])
    rewards, truncated = (by_step(server, run, f"rollouts/{key}") for key in ("reward/mean", "truncated"))
    per_step = len(batches) // len(steps)
    for at, counts in enumerate(steps):
        step, rows = counts["step"], [row for batch in batches[at * per_step :][:per_step] for row in batch]
        assert (counts["total"], counts["action_tokens"]) == (len(rows), sum(len(row["token_ids"]) for row in rows))
        assert rewards[step] == pytest.approx(mean(row["reward"] for row in rows), abs=1e-6)
        assert truncated[step] == pytest.approx(mean(len(row["token_ids"]) == LIMIT for row in rows))
        stored = server.get("rollouts", run=run, step=step, validation=False, limit=1000)["rollouts"]
        assert_text_earned_its_reward(stored)
        for rollout in stored:
            rows.remove({name: rollout[name] for name in ("token_ids", "advantages", "reward")})
            assert rollout["rewards"].keys() == {"match", "length_ok"}
            if "fully_async" not in run:  # whose batches have lost the data set's columns
                assert (rollout["data_source"], rollout["info"]) == ("toy", {"ground_truth": rollout["prompt"][0]})
            assert rollout["rollout_logprobs"] == pytest.approx(rollout["old_logprobs"], abs=1)

    (key,) = [key for key in job.logged_by_verl() if key.startswith("val-") and "/reward/mean@" in key]
    assert by_step(server, run, "val-rollouts/reward/mean") == pytest.approx(job.logged_by_verl()[key], abs=1e-6)
    assert_text_earned_its_reward(server.get("rollouts", run=run, validation=True)["rollouts"])


def assert_trl_rollouts_match(server, run):
    for ours, theirs in [
        ("rollouts/reward/mean", "reward"),
        ("rollouts/truncated", "completions/clipped_ratio"),
        ("rollouts/component/reward/mean", "rewards/reward/mean"),
        ("val-rollouts/reward/mean", "eval_reward"),
    ]:
        assert by_step(server, run, ours) == pytest.approx(by_step(server, run, theirs), abs=1e-6), ours
    first = server.get("rollouts", run=run, step=5, sort="advantage", order="desc")["rollouts"]
    assert_text_earned_its_reward(first)
    rewards = [each["reward"] for each in server.get("rollout", run=run, id=first[0]["id"])["group"]]
    spread = (sum((reward - mean(rewards)) ** 2 for reward in rewards) / 7) ** 0.5
    assert first[0]["advantage"] == pytest.approx((first[0]["reward"] - mean(rewards)) / (spread + 1e-4), abs=1e-4)
    config = server.get("run", run=run)["config"]
    assert config["reward_func_names"] == ["reward"]
    assert pick_algorithm(config, load_algorithms()).algorithm.parameters.std_epsilon == 1e-4
