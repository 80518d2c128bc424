"""`log_rollouts`, from real processes to a real server."""

import pytest

from tests.support.waiting import wait_until


@pytest.fixture
def server(shared_server):
    return shared_server


def series(server, run, key):
    found = server.get("series", run=run, key=key)
    return dict(zip(found["steps"], found["values"], strict=True))


def test_rollouts_and_their_scalars_arrive_by_exit(server, job):
    job("""
        assert not {"numpy", "msgspec"} & set(sys.modules)
        import numpy as np
        rlmonitor.init("r", "exit")
        logprobs = np.array([-0.5, -1.0])
        for reward in (0, 1):
            first = rlmonitor.Rollout(prompt="p", response="ab", reward=reward, group=0, old_logprobs=logprobs)
            rlmonitor.log_rollouts([first, {"prompt": "p", "response": "c", "reward": 1, "group": 0}], step=7)
        logprobs[:] = 0
        rlmonitor.log_rollouts([{"response": "v", "reward": 0.25}], 7, validation=True)
        rlmonitor.log({"loss": 1})
    """).wait()
    assert series(server, "r/exit", "rollouts/reward/mean") == {7: 0.75}
    assert series(server, "r/exit", "rollouts/groups/zero_variance") == {7: 0}
    assert series(server, "r/exit", "val-rollouts/reward/mean") == {7: 0.25}
    assert series(server, "r/exit", "loss") == {1: 1}
    page = server.get("rollouts", run="r/exit", step=7, validation=False)
    assert page["total"] == 4 and page["rollouts"][0]["old_logprobs"] == [-0.5, -1.0]
    assert 'rl_reward{run="r/exit"} 0.75' in server.http.get("/metrics").text


def test_the_default_step_is_that_of_the_scalars_beside_it(server, job):
    job("""
        rollouts = lambda n: rlmonitor.log_rollouts([{"response": "r", "reward": n}])
        scalars = lambda n: rlmonitor.log({"n": n})
        for name, calls in {"before": (rollouts, scalars), "after": (scalars, rollouts), "alone": (rollouts,)}.items():
            rlmonitor.init("order", name)
            for n in (1, 2, 3):
                for call in calls:
                    call(n)
    """).wait()
    for name in ("before", "after", "alone"):
        assert series(server, f"order/{name}", "rollouts/reward/mean") == {1: 1, 2: 2, 3: 3}


def test_bad_calls_and_a_failing_step_are_counted_and_leak_nothing(server, job, tmp_path):
    (tmp_path / "steps.py").write_text(
        "from rlmonitor.pipeline import register_step\n"
        "@register_step('fussy')\n"
        "def fussy(batch):\n"
        "    assert batch.step != 2, batch.rollouts[0].response\n"
        "    return batch\n"
    )
    source = """
        rlmonitor.init("r", "bad")
        rlmonitor.log_rollouts(None)
        rlmonitor.log_rollouts([{"response": "r", "reward": "high"}] * 2, 1)
        rlmonitor.log_rollouts([{"response": "private"}] * 4, 2)
        rlmonitor.log_rollouts([], 3)
        rlmonitor.log_rollouts(iter([{"response": "fine"}]), 4)
    """
    steps = {"RLMONITOR_ROLLOUTS__PLUGINS": '["steps.py"]', "RLMONITOR_ROLLOUTS__STEPS": '[{"step": "fussy"}]'}
    output = job(source, RLMONITOR_STRICT="", **steps).wait()
    assert "fussy" in output and "private" not in output
    assert server.run("r/bad")["dropped_by_reason"] == {"bad_call": 3, "internal_error": 4}
    assert [each["response"] for each in server.get("rollouts", run="r/bad")["rollouts"]] == ["fine"]


def test_a_stuck_pipeline_holds_up_neither_training_nor_scalars(server, job, tmp_path):
    (tmp_path / "steps.py").write_text(
        "import os, time\nfrom rlmonitor.pipeline import register_step\n"
        "@register_step('stuck')\n"
        "def stuck(batch):\n"
        "    while not os.path.exists('go'): time.sleep(0.02)\n"
        "    return batch\n"
    )
    source = """
        from rlmonitor.client import rollout_worker
        rollout_worker.QUEUE_BYTES = 100_000
        rlmonitor.init("r", "stuck")
        for step in range(1, 31):
            rlmonitor.log_rollouts([{"response": "word " * 2000, "reward": 1}], step)
        rlmonitor.log({"loss": 1}, 30)
        wait_for("go")
    """
    script = job(source, RLMONITOR_ROLLOUTS__PLUGINS='["steps.py"]', RLMONITOR_ROLLOUTS__STEPS='[{"step": "stuck"}]')
    wait_until(lambda: server.run("r/stuck").get("step") == 30)
    script.allow("go")
    script.wait()
    dropped, page = server.run("r/stuck")["dropped_by_reason"], server.get("rollouts", run="r/stuck")
    assert 0 < page["kept"] < page["made"] == len(series(server, "r/stuck", "rollouts/reward/mean"))
    assert page["made"] + dropped["buffer_full"] == 30 == page["kept"] + sum(dropped.values())


def test_a_pipeline_from_the_hub_loads_in_the_background(server, job):
    source = """
        from rlmonitor.pipeline import Pipeline
        from rlmonitor.rollouts.steps import Redact, Sample
        Pipeline.load = lambda source: wait_for("downloaded") or Pipeline([Sample(), Redact(patterns=["Ada"])])
        rlmonitor.init("r", "hub")
        rollout = {"response": "Ada wrote"}
        rlmonitor.log_rollouts([rollout], 1)
        rollout["response"] = "changed"
        reached("downloaded")
    """
    job(source, RLMONITOR_ROLLOUTS__PIPELINE="hf://owner/name", RLMONITOR_ROLLOUTS__REDACT_SECRETS="false").wait()
    assert server.get("rollouts", run="r/hub")["rollouts"][0]["response"] == "[redacted] wrote"


def test_ray_workers_share_a_step(server, job):
    job("""
        import ray
        RAY_INIT
        rlmonitor.init("r", "ray")

        @ray.remote
        class Worker:
            def score(self, reward, step):
                rlmonitor.log_rollouts([{"prompt": "p", "response": "r", "reward": reward, "group": "g"}], step)

        workers = [Worker.remote() for _ in range(2)]
        for step in (1, 2):
            ray.get([worker.score.remote(rank * step, step) for rank, worker in enumerate(workers)])
        rlmonitor.finish()
    """).wait()
    assert series(server, "r/ray", "rollouts/reward/mean") == {1: 0.5, 2: 1}
    assert len(server.get("rollout", run="r/ray", id=1)["group"]) == 2
