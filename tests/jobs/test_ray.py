"""Real Ray jobs, through the collector actor."""

import signal

import pytest

from tests.support.steady_job import steps_in
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("cluster")]

WORKER = """
        import ray

        @ray.remote(num_cpus=0)
        class Worker:
            def work(self, rank, seconds=0.0):
                with rlmonitor.phase("work", lane=f"rank_{rank}"):
                    rlmonitor.count("jobs_done")
                    time.sleep(seconds)

        def find_collector():
            while not (names := [name for name in ray.util.list_named_actors() if name.startswith("rlmonitor")]):
                time.sleep(0.05)
            return ray.get_actor(names[0])
"""


def total(server, run, name):
    return sum(metric["value"] for metric in server.get("metrics", run=run) if metric["name"] == name)


def test_two_jobs_at_once_each_get_their_own_workers(server, job):
    source = f"""{WORKER}
        name, workers = os.environ["NAME"], int(os.environ["WORKERS"])
        if name == "early":
            rlmonitor.init("ray", name)
        ray.init()
        if name == "late":
            rlmonitor.init("ray", name)
        team = [Worker.remote() for _ in range(workers)]
        ray.get([worker.work.remote(rank) for rank, worker in enumerate(team)])
        rlmonitor.log({{"reward": workers}})
    """
    for script in [job(source, NAME="early", WORKERS="1"), job(source, NAME="late", WORKERS="2")]:
        assert "rlmonitor:" not in script.wait()
    for run, workers in (("ray/early", 1), ("ray/late", 2)):
        assert server.run(run) | {"state": "finished", "attempts": 1, "dropped": 0} == server.run(run)
        assert sorted(phase["lane"] for phase in server.get("phases", run=run)) == ["rank_0", "rank_1"][:workers]
        assert total(server, run, "jobs_done") == workers


def test_killing_the_collector_and_the_server_loses_and_doubles_nothing(server, job):
    script = job(f"""{WORKER}
        ray.init()
        rlmonitor.init("ray", "kills")
        worker, step = Worker.remote(), 0

        def train(until):
            global step
            while not until():
                step += 1
                ray.get(worker.work.remote(0, 0.02))
                rlmonitor.log({{"value": step}}, step)
                rlmonitor.count("steps_done")

        def collector_pid():
            while True:
                try:
                    return ray.get(find_collector().__ray_call__.remote(lambda self: os.getpid()))
                except (ray.exceptions.RayActorError, ValueError):
                    time.sleep(0.1)

        def kill(how):
            pid, goal = collector_pid(), step + 60
            train(lambda: step >= goal)
            os.kill(pid, 9) if how == "signal" else ray.kill(find_collector())
            train(lambda: step >= goal + 30)
            assert collector_pid() != pid

        kill("signal")
        kill("ray")
        reached("survived")
        train(pathlib.Path("server_down").exists)
        kill("signal")
        reached("killed_in_outage")
        train(pathlib.Path("server_up").exists)
        rlmonitor.finish()
        print("steps trained:", step)
    """).await_("survived")
    server.kill()
    script.allow("server_down")
    script.await_("killed_in_outage")
    server.start()
    script.allow("server_up")
    steps = steps_in(script.wait())
    server.wait_for_state("ray/kills", "finished")
    wait_until(lambda: total(server, "ray/kills", "jobs_done") >= steps)
    assert server.get("series", run="ray/kills", key="value")["values"] == list(range(1, steps + 1))
    assert total(server, "ray/kills", "steps_done") == total(server, "ray/kills", "jobs_done") == steps
    assert len(server.get("phases", run="ray/kills")) == steps
    assert (server.run("ray/kills")["dropped"], server.run("ray/kills")["attempts"]) == (0, 1)
    assert server.alerts("ray/kills") == []


def test_short_lived_workers_and_a_second_run(server, job):
    output = job(f"""{WORKER}
        @ray.remote(max_calls=1)
        def once():
            rlmonitor.count("jobs_done")

        @ray.remote
        def repeats_init(name):
            rlmonitor.init("ray", name)
            rlmonitor.count("jobs_done")
            rlmonitor.finish()

        ray.init()
        worker = Worker.remote()
        for name in ("first", "second"):
            rlmonitor.init("ray", name)
            ray.get([once.remote(), worker.work.remote(0), repeats_init.remote(name)])
            rlmonitor.log({{"reward": 1}})
            rlmonitor.finish()
    """).wait()
    assert "Fatal" not in output
    for run in ("ray/first", "ray/second"):
        assert (server.run(run)["state"], server.run(run)["attempts"], server.run(run)["step"]) == ("finished", 1, 1)
        assert total(server, run, "jobs_done") == 3


def test_dismissed_workers_and_forks_deliver_without_a_shared_home_and_exit_cleanly(server, job):
    script = job(f"""{WORKER}
        import atexit, multiprocessing

        def begin(name):
            os.environ["RLMONITOR_HOME"] = str(HERE / "another node")
            atexit.register(reached, name)
            rlmonitor.count("jobs_done")

        @ray.remote(num_cpus=0)
        class Brief:
            def work(self, name):
                begin(name)

            def fork(self):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    pool.apply(exec, ["import rlmonitor; rlmonitor.count('in_fork')"])
                    wait_for("relayed")

        ray.init()
        rlmonitor.init("ray", "brief")
        ray.get(find_collector().__ray_ready__.remote())
        for number in range(3):
            ray.get(ray.remote(max_calls=1)(begin).remote(f"task{{number}}"))
            actor = Brief.remote()
            ray.get(actor.work.remote(f"actor{{number}}"))
            del actor
            wait_for(f"task{{number}}")
            wait_for(f"actor{{number}}")
        actor = Brief.remote()
        ray.get([actor.work.remote("parent"), actor.fork.remote()])
    """)
    wait_until(lambda: server.run("ray/brief") and total(server, "ray/brief", "in_fork"), 120)
    script.allow("relayed")
    assert "Fatal" not in script.wait()
    assert total(server, "ray/brief", "jobs_done") == 7


def test_the_run_goes_on_after_ray_shutdown_and_no_cluster_is_started(server, job):
    job(f"""{WORKER}
        from ray import shutdown

        rlmonitor.init("ray", "shutdown")
        ray.init()
        worker = Worker.remote()
        ray.get(worker.work.remote(0))
        rlmonitor.log({{"value": 1}})
        shutdown()
        for value in range(2, 12):
            rlmonitor.log({{"value": value}})
            time.sleep(0.1)
        rlmonitor.finish()
        assert not ray.is_initialized()
    """).wait()
    assert server.run("ray/shutdown")["state"] == "finished"
    assert server.get("series", run="ray/shutdown", key="value")["values"] == list(range(1, 12))
    assert total(server, "ray/shutdown", "jobs_done") == 1


@pytest.mark.parametrize(("number", "state"), [(signal.SIGTERM, "failed"), (signal.SIGKILL, "lost")])
def test_a_signal_to_the_driver_never_reads_as_finished(server, job, number, state):
    script = job(f"""{WORKER}
        ray.init()
        rlmonitor.init("ray", "signal")
        rlmonitor.log({{"reward": 1}})
        ray.get(find_collector().__ray_ready__.remote())
        reached("training")
        time.sleep(300)
    """).await_("training")
    wait_until(lambda: server.run("ray/signal").get("step"))
    script.process.send_signal(number)
    run = server.wait_for_state("ray/signal", state)
    assert run["critical"] == [f"run_{state}"]
    assert ("SIGTERM" if state == "failed" else "pid is gone") in run["reason"]


def test_a_hung_worker_is_named_with_its_stack(server, job):
    script = job(f"""{WORKER}
        def wait_for_lock():
            wait_for("release")

        @ray.remote(num_cpus=0)
        class Rank:
            def update(self, rank, step):
                with rlmonitor.phase("update", lane=f"rank_{{rank}}"):
                    with rlmonitor.phase("backward"):
                        wait_for_lock() if (rank, step) == (1, 10) else time.sleep(0.01)
                    with rlmonitor.phase("all_reduce"):
                        wait_for("release") if step == 10 else time.sleep(0.01)

        ray.init()
        rlmonitor.init("ray", "hang", alerts={{"stall": {{"min_seconds": 6}}}})
        ranks = [Rank.remote() for _ in range(3)]
        ray.get([rank.__ray_ready__.remote() for rank in ranks])
        for step in range(1, 12):
            with rlmonitor.phase("step"):
                ray.get([rank.update.remote(number, step) for number, rank in enumerate(ranks)])
            rlmonitor.log({{"reward": 1}}, step)
        wait_for("end")
    """)
    alert = server.wait_for_alert("ray/hang", "stall", 120)
    assert alert["severity"] == "critical"
    assert alert["summary"].startswith("rank_1 has been in backward for ")
    odd, *others = alert["details"]["stacks"]
    assert odd["lanes"] == ["rank_1"]
    assert any(frame.startswith("wait_for_lock (") for frame in odd["stack"])
    assert ["rank_0", "rank_2"] in [group["lanes"] for group in others]
    wait_until(lambda: "CRITICAL stall in ray/hang: rank_1" in script.output)
    assert "CRITICAL stall in ray/hang: rank_1" in server.log
    script.allow("release")
    wait_until(lambda: not server.alerts("ray/hang")[0]["firing"])
    assert [alert["ending"] for alert in server.alerts("ray/hang")] == ["recovered"]
    script.allow("end")
    script.wait()


def test_a_worker_that_dies_at_work_pages_and_one_that_is_dismissed_does_not(server, job):
    script = job(f"""{WORKER}
        ray.init()
        rlmonitor.init("ray", "deaths")
        ray.get(find_collector().__ray_ready__.remote())
        dismissed, victim = Worker.remote(), Worker.remote()
        victim.work.remote(1, 300)
        ray.get(dismissed.work.remote(0, 4))
        ray.kill(dismissed)
        wait_for("seen")
        ray.kill(victim)
        wait_for("end")
    """)
    wait_until(lambda: server.run("ray/deaths") and server.get("phases", run="ray/deaths", lane="rank_1"), 120)
    script.allow("seen")
    alert = server.wait_for_alert("ray/deaths", "process_died")
    assert alert["summary"].startswith("rank_1 (pid ")
    assert "died inside work" in alert["summary"]
    assert len(alert["details"]["lanes"]) == 1
    script.allow("end")
    script.wait()
    assert len(server.alerts("ray/deaths")) == 1
