"""Stock verl, watched through `trainer.logger` alone."""

import pytest

from tests.hooks.checks import assert_finished_quietly, assert_scalars_match, following, phase_counts, prometheus
from tests.hooks.rollout_checks import assert_verl_rollouts_match
from tests.support.trainers import verl
from tests.support.waiting import wait_until
from tests.verl_cpu.job import SECONDS, training

pytestmark = [pytest.mark.trainer, pytest.mark.ray, pytest.mark.timeout(SECONDS + 300)]


@pytest.mark.parametrize("version", ["0.9", "0.10"])
def test_one_line_brings_every_scalar_and_phase_to_prometheus(version, toy, server, tmp_path):
    run, secret = "toy/sync", "+trainer.wandb_api_key=0123456789abcdef"
    with (
        prometheus(server, tmp_path) as query,
        following(tmp_path, "toy/followed"),
        training(verl(version), toy, tmp_path, "sync", secret) as job,
    ):
        job.wait()
        assert server.wait_for_state("toy/followed", "finished")["step"] == 5
        last_reward = job.logged_by_verl()["critic/score/mean"][5]
        wait_until(lambda: query(f'rl_reward{{run="{run}"}}') == [last_reward], what="the last reward in Prometheus")

    row = assert_finished_quietly(server, run)
    assert (row["step"], row["total_steps"], row["exit_code"], row["attempts"]) == (5, 5, 0, 1)
    assert_scalars_match(server, run, job)
    assert_verl_rollouts_match(server, run, job)
    hooked, followed = (server.get("series", run=each, key="critic/score/mean") for each in (run, "toy/followed"))
    assert followed == hooked

    described = server.get("run", run=run)
    assert described["config"]["actor_rollout_ref"]["rollout"]["n"] == 8
    assert "0123456789abcdef" not in str(described)
    assert described["attempts"][0]["targets"] == []
    assert job.log.count("set actor_rollout_ref.rollout.disable_log_stats=False") == 1
    assert "will be missing" not in job.log

    counts = phase_counts(server, run)
    expected = {
        ("driver", "startup"): 1,
        ("driver", "init_workers"): 1,
        ("driver", "validation"): 2,
        **{("driver", name): 5 for name in ("step", "gen", "old_log_prob", "ref", "adv", "update_actor")},
        **{("rank_0", name): 5 for name in ("actor_compute_log_prob", "ref_compute_log_prob", "actor_update")},
        ("rank_0", "actor_update_weights"): 6,
        ("agent_0", "rollout"): 5 * 64,
        ("agent_0", "validation_rollout"): 2 * 10,
        ("agent_0", "generate_sequences"): 5 * 64 + 2 * 10,
        ("replica_0", "cpuhf_generate"): 5 * 64 + 2 * 10,
        ("replica_0", "sleep"): 6 if version == "0.10" else 0,
        ("rank_0", "update_weights"): 0,
        ("rank_0", "update_weight"): 0,
    }
    assert {key: counts[key] for key in expected} == expected

    (startup,), steps = (server.get("phases", run=run, name=name) for name in ("startup", "step"))
    assert startup["end_ns"] < steps[-1]["start_ns"]
    rollouts = server.get("phases", run=run, name="rollout")
    assert len({(each["attributes"]["uid"], each["attributes"]["sample"]) for each in rollouts}) == 5 * 64


def test_a_crash_before_any_logger_exists_reads_as_failed(verl_python, toy, server, tmp_path):
    with training(verl_python, toy, tmp_path, "sync", f"data.train_files={tmp_path}/absent.parquet") as job:
        job.wait(expected=1)
    row = server.wait_for_state("toy/sync", "failed")
    assert row["exit_code"] == 1
    assert "absent.parquet" in row["reason"]
    assert "verl/utils/dataset/rl_dataset.py" in server.get("run", run="toy/sync")["attempts"][0]["end"]["traceback"]
