"""verl's other trainers, versions and ways to end. Each test is a real job of a minute or more."""

import json
import signal
from contextlib import contextmanager

import pytest

from tests.hooks.checks import assert_finished_quietly, assert_scalars_match, phase_counts, prometheus
from tests.hooks.rollout_checks import assert_verl_rollouts_match
from tests.support.server import Server
from tests.support.stand_in import QuietHandler, stand_in
from tests.support.trainers import verl, write_toy
from tests.support.waiting import free_port, wait_until
from tests.verl_cpu.job import ACTOR, REF, ROLLOUT, SECONDS, started, training

pytestmark = [pytest.mark.extended, pytest.mark.trainer, pytest.mark.ray, pytest.mark.timeout(SECONDS + 600)]
ENGINE_METRICS = f"{ROLLOUT}.disable_log_stats=False"
CLUSTER = """
import pathlib, ray, signal
started = ray.init("local", num_cpus=48, num_gpus=4, include_dashboard=False, object_store_memory=500_000_000,
                   _system_config={"enable_worker_prestart": False, "prestart_worker_first_driver": False})
pathlib.Path("address.part").write_text(started.address_info["gcs_address"])
pathlib.Path("address.part").rename("address")
signal.pause()
"""


def assert_watched_whole(server, run, job, lanes=("driver", "rank_0", "replica_0", "agent_0")):
    row = assert_finished_quietly(server, run)
    assert row["attempts"] == 1
    assert row["step"] == row["total_steps"]
    assert_scalars_match(server, run, job)
    counts = phase_counts(server, run)
    assert {lane for lane, _ in counts} >= set(lanes)
    assert counts["driver", "startup"] == 1
    assert counts["driver", "step"] >= row["step"]
    return counts


@pytest.mark.parametrize(
    ("version", "trainer", "engines"),
    [
        ("0.10", "colocate_async", 2),
        ("0.10", "separate_async", 1),
        ("0.10", "ppo", 1),
        ("0.9", "separate_async", 2),
        ("0.9", "legacy", 1),
        ("0.9", "fully_async", 1),
    ],
)
def test_every_trainer(version, trainer, engines, toy, server, tmp_path):
    with training(verl(version), toy, tmp_path, trainer, ENGINE_METRICS) as job:
        job.wait()
    run = f"toy/{trainer}"
    counts = assert_watched_whole(server, run, job)
    assert counts["driver", "validation"] >= 1
    assert "will be missing" not in job.log
    targets = server.get("run", run=run)["attempts"][0]["targets"]
    assert len(targets) == engines
    assert_verl_rollouts_match(server, run, job)


def test_a_raised_learning_rate_raises_reward_collapse(verl_python, toy, server, tmp_path):
    settings = "trainer.total_training_steps=120", "trainer.test_freq=20"
    with training(verl_python, toy, tmp_path, "sync", *settings, CPU_VERL_SPIKE="100:0.1") as job:
        job.wait()
    assert_watched_whole(server, "toy/sync", job)
    assert 100 < server.wait_for_alert("toy/sync", "reward_collapse")["step"] <= 120


@contextmanager
def rl_insight_server():
    """Stands in for rl-insight's server and trace store. Gives its URL, and the bodies that were posted to it."""
    posted = []

    class Handler(QuietHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"otlp_port": listener.server_port}).encode())

        def do_POST(self):
            posted.append(self.read_body())
            self.send_response(200)
            self.end_headers()

    with stand_in(Handler) as listener:
        yield listener.url, posted


@pytest.mark.parametrize("version", ["0.9", "0.10"])
def test_on_an_earlier_cluster_beside_rl_insight(version, toy, server, tmp_path):
    """The cluster's workers know neither our server's address nor its token. The job also saves a checkpoint."""
    (folder := tmp_path / "cluster").mkdir()
    settings = (
        ENGINE_METRICS,
        "trainer.logger=[console,file,rl_insight,rlmonitor]",
        f"+trainer.rl_insight.prometheus.metrics_report_port={free_port()}",
        "trainer.save_freq=5",
    )
    with rl_insight_server() as (url, posted):
        unaware = {"RLMONITOR_URL": "", "RLMONITOR_HOME": str(folder / "home"), "RL_INSIGHT_SERVER_URL": url}
        with started([verl(version), "-c", CLUSTER], folder, **unaware):
            wait_until((folder / "address").exists, 300, "the cluster")
            address = (folder / "address").read_text()
            with training(verl(version), toy, tmp_path, "sync", *settings, RAY_ADDRESS=address) as job:
                job.wait()
    job.directory = folder  # where the cluster's environment sends verl's file logger
    counts = assert_watched_whole(server, "toy/sync", job)
    assert counts["driver", "save_checkpoint"] == counts["rank_0", "actor_save_checkpoint"] == 1
    assert counts["replica_0", "sleep"] == (6 if version == "0.10" else 0)
    if version == "0.9":  # verl 0.10 no longer starts rl-insight 0.3 in its workers
        assert any(b"actor_update" in body for body in posted), "rl-insight got no span"


def test_a_crash_of_a_rank_reads_as_failed(verl_python, toy, server, tmp_path):
    with training(verl_python, toy, tmp_path, "sync", CPU_VERL_CRASH="3") as job:
        job.wait(expected=1)
    row = server.wait_for_state("toy/sync", "failed")
    assert (row["step"], row["reason"]) == (2, "RuntimeError: the optimizer broke on request")
    assert_scalars_match(server, "toy/sync", job)
    assert "engine_workers.py" in server.get("run", run="toy/sync")["attempts"][0]["end"]["traceback"]


def test_a_hung_rollout_is_named_and_sigterm_reads_as_failed(verl_python, toy, home, tmp_path):
    """While it hangs, Prometheus finds and scrapes the engine and TransferQueue."""
    run, settings = "toy/sync", (ENGINE_METRICS, "++transfer_queue.metrics.enabled=True")
    with (
        Server(home, RLMONITOR_ALERTS__STALL__MIN_SECONDS="30") as server,
        prometheus(server, tmp_path) as query,
        training(
            verl_python, toy, tmp_path, "sync", *settings, CPU_VERL_HANG_REQUEST="160", **server.job_environment
        ) as job,
    ):
        alert = server.wait_for_alert(run, "stall", SECONDS)
        (pending,) = [each for each in server.get("phases", run=run, name="rollout") if each["end_ns"] is None]
        assert f"uid={pending['attributes']['uid']}, sample={pending['attributes']['sample']}" in alert["summary"]
        assert query(f'vllm:generation_tokens_total{{run="{run}",replica="0"}}')[0] > 0
        assert query(f'up{{run="{run}"}}') == [1, 1]

        job.process.send_signal(signal.SIGTERM)
        job.process.wait(SECONDS)
        row = server.wait_for_state(run, "failed")
        assert (row["step"], row["reason"]) == (2, "it received SIGTERM")
        assert server.get("targets") == []


@pytest.mark.parametrize("version", ["0.7", "0.8"])
def test_older_versions_through_the_variable(version, server, tmp_path):
    python = verl(version)
    settings = ["trainer.device=cuda", "++trainer.use_legacy_worker_impl=disable"]
    settings += [f"{role}.fsdp_config.strategy=fsdp2" for role in (ACTOR, REF)]
    modules = {"VERL_USE_EXTERNAL_MODULES": "cpu_verl,rlmonitor.hooks.verl"}
    with training(python, write_toy(python, tmp_path), tmp_path, "legacy", *settings, **modules) as job:
        job.wait()
    counts = assert_watched_whole(server, "toy/legacy", job, lanes=("driver", "agent_0"))
    assert counts["driver", "update_actor"] == 5
    assert job.log.count("rank and replica phases will be missing") == 1
