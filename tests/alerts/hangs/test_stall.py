import pytest

from tests.alerts.hangs.simulation import MINUTE, Simulation

RANKS = [f"rank_{rank}" for rank in range(4)]


def train(job, steps, seconds=10):
    for _ in range(steps):
        with job.phase("driver", "step"):
            job.work(RANKS, "backward", seconds)
            job.work(RANKS, "all_reduce", 1)
        job.log_step()


@pytest.fixture
def job():
    return Simulation()


def said(job):
    return [(alert.name, alert.severity, alert.subject) for alert in job.alerts]


@pytest.mark.parametrize(("seconds", "deadline"), [(10, 120), (100, 400)])
def test_the_rank_that_the_others_wait_for_is_named_on_time(job, seconds, deadline):
    train(job, 10, seconds)
    began, _, hung = job.now, job.begin("driver", "step"), job.begin("rank_2", "backward")
    job.work([rank for rank in RANKS if rank != "rank_2"], "backward", seconds)
    for rank in ("rank_0", "rank_1", "rank_3"):
        job.begin(rank, "all_reduce")
    job.wait(60 * MINUTE)
    assert said(job) == [("stall", "critical", "rank_2/backward")]
    assert deadline < job.fired_at[job.alerts[0].id] - began <= deadline + 10
    assert job.alerts[0].last_healthy_step == 10
    job.end(hung)
    job.wait(4)
    assert job.alerts[0].ending == "recovered"


def test_a_rank_that_began_to_wait_early_is_not_blamed(job):
    train(job, 10)
    job.begin("rank_0", "all_reduce")
    job.wait(2)
    job.work(["rank_1"], "backward", 5 * MINUTE)
    assert said(job) == [("stall", "critical", "rank_1/backward")]


def test_of_ranks_in_the_same_phase_the_odd_stack_is_named(job):
    train(job, 10)
    job.stacks["rank_3"] = ["step (a.py:1)", "read (/data/loader.py:7)"]
    job.work(RANKS, "backward", 5 * MINUTE)
    assert said(job) == [("stall", "critical", "rank_3/backward")]
    assert "read (loader.py:7)" in job.alerts[0].summary


def test_the_oldest_pending_rollout_is_named_while_others_go_on(job):
    job.work(["agent_0"] * 8, "rollout", 20)
    job.begin("driver", "gen")
    job.begin("agent_0", "rollout", uid="r17")
    for _ in range(12):
        job.work(["agent_0", "agent_1"], "rollout", 20)
    (alert,) = job.alerts
    assert alert.summary.startswith("agent_0 has been in rollout (uid=r17) for 2.0 min")
    assert "12 of 15 have finished" in alert.summary


def test_a_phase_with_no_history_warns_at_30_minutes_and_pages_at_60(job):
    began = job.now
    job.work(["rank_0"], "load", 70 * MINUTE)
    assert said(job) == [("stall", "warning", "rank_0/load"), ("stall", "critical", "rank_0/load")]
    assert [(job.fired_at[alert.id] - began) // 10 for alert in job.alerts] == [180, 360]
    assert job.alerts[0].ending == "escalated"


def test_a_run_with_steps_and_no_phases_gets_more_patience(job):
    for _ in range(10):
        job.wait(30)
        job.log_step()
    job.wait(40 * MINUTE)
    assert said(job) == [("stall", "warning", "no step")]
    job.log_step()
    job.wait(4 * 40 * MINUTE + 20)
    assert [(alert.severity, alert.firing) for alert in job.alerts] == [("warning", False), ("critical", True)]


def model_load(job):
    with job.phase("driver", "startup"):
        job.work(RANKS, "load", 20 * MINUTE)


def first_validation(job):
    with job.phase("driver", "step") as step, job.phase("driver", "testing", step):
        job.wait(40 * MINUTE)


def validation_that_only_the_workers_show(job):
    with job.phase("driver", "step"):
        for _ in range(40 * 6):
            job.work(RANKS, "backward", 10)


def first_checkpoint_that_the_other_ranks_wait_for(job):
    with job.phase("driver", "step"):
        waiting = [job.begin(rank, "all_reduce") for rank in RANKS[1:]]
        job.work(["rank_0"], "save", 40 * MINUTE)
        job.wait(6)
        job.end(*waiting)


def a_minute_of_holding_the_gil(job):
    job.silent = {"driver", *RANKS}
    job.work(RANKS, "backward", MINUTE)
    job.silent = set()


def a_phase_around_the_whole_loop(job):
    with job.phase("driver", "training"), job.phase("helper", "serve"):
        for _ in range(150):
            job.wait(30)
            job.log_step()


@pytest.mark.parametrize(
    "episode",
    [
        model_load,
        first_validation,
        validation_that_only_the_workers_show,
        first_checkpoint_that_the_other_ranks_wait_for,
        a_minute_of_holding_the_gil,
        a_phase_around_the_whole_loop,
    ],
)
def test_what_pages_nobody(job, episode):
    train(job, 10)
    episode(job)
    train(job, 2)
    assert [alert.summary for alert in job.alerts if alert.severity == "critical"] == []
    assert not job.ledger.firing()


def test_a_slow_step_is_remembered_until_the_next_and_the_warm_up_is_not(job):
    job.work(["rank_0"], "update", 20 * MINUTE)
    for seconds in [1] * 10 + [100] + [1] * 500:
        job.work(["rank_0"], "update", seconds)
    assert job.history.usual("update") == pytest.approx(100)


def test_a_job_that_is_cut_off_is_lost_and_not_stalled(job):
    train(job, 10)
    job.silent = {"driver", *RANKS}
    job.work(RANKS, "backward", 10 * MINUTE)
    assert said(job) == [("run_silent", "warning", ""), ("run_lost", "critical", "")]
    assert job.attempt.state == "lost"
