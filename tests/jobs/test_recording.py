"""What a job records is what the server gives back."""

import json

from tests.support.server import Server
from tests.support.waiting import wait_until


def test_a_thousand_fast_steps_are_all_read_back(server, job):
    job("""
        rlmonitor.init("fast", "run")
        for step in range(1000):
            rlmonitor.log({"mean@1": step, "mean-1": -step, **{f"key/{n}": step + n / 7 for n in range(148)}}, step)
    """).wait()
    steps = list(range(1000))
    assert server.get("series", run="fast/run", key="mean@1") == {"steps": steps, "values": steps}
    assert server.get("series", run="fast/run", key="mean-1")["values"] == [-step for step in steps]
    assert server.get("series", run="fast/run", key="key/3")["values"] == [step + 3 / 7 for step in steps]
    page = server.http.get("/metrics").text
    assert 'rl_scalar{key="mean@1",run="fast/run"} 999.0' in page
    assert 'rl_scalar{key="mean-1",run="fast/run"} -999.0' in page


def test_a_resume_replaces_the_steps_after_its_checkpoint(server, job):
    job("""
        for attempt, steps in ((1, range(1, 11)), (2, range(6, 9))):
            rlmonitor.init("resume", "run", config={"attempt": attempt})
            for step in steps:
                rlmonitor.log({"value": attempt}, step)
    """).wait()
    assert server.get("series", run="resume/run", key="value")["values"] == [1] * 5 + [2] * 3
    assert server.get("series", run="resume/run", key="value", attempt=1)["values"] == [1] * 10
    run = server.get("run", run="resume/run")
    assert [(each["state"], each["config"]) for each in run["attempts"]] == [
        ("finished", {"attempt": n}) for n in (1, 2)
    ]
    assert run["step"] == 8


def test_an_open_phase_shows_while_it_is_open(server, job):
    script = job("""
        rlmonitor.init("open", "run")
        with rlmonitor.phase("load", lane="rank_3", model="tiny"):
            wait_for("end")
    """)
    (phase,) = wait_until(lambda: server.run("open/run") and server.get("phases", run="open/run"))
    assert phase | {"lane": "rank_3", "name": "load", "end_ns": None, "attributes": {"model": "tiny"}} == phase
    assert 'rl_phase_open_seconds{lane="rank_3",phase="load",run="open/run"}' in server.http.get("/metrics").text
    script.allow("end")
    script.wait()
    (ended,) = server.get("phases", run="open/run")
    assert ended["end_ns"] > ended["start_ns"]


def test_forked_children_report_once_and_leave_the_run_running(server, job):
    script = job("""
        import multiprocessing

        def child():
            with rlmonitor.phase("child"):
                rlmonitor.count("children")

        rlmonitor.init("fork", "run")
        rlmonitor.count("before_the_fork")
        with rlmonitor.phase("parent"):
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            if (pid := os.fork()) == 0:
                child()
                sys.exit(3)
            os.waitpid(pid, 0)
        reached("joined")
        wait_for("end")
    """).await_("joined")
    assert server.wait_for_state("fork/run", "running")
    script.allow("end")
    script.wait()
    assert server.run("fork/run")["state"] == "finished"
    assert {each["name"]: each["value"] for each in server.get("metrics", run="fork/run")} == {
        "before_the_fork": 1,
        "children": 2,
    }
    assert sorted(phase["name"] for phase in server.get("phases", run="fork/run")) == ["child", "child", "parent"]


def test_importing_and_running_leave_the_host_alone(server, job):
    job("""
        import signal, threading

        heavy = {"ray", "fastapi", "numpy", "torch", "msgspec"}
        assert not heavy & set(sys.modules) and threading.active_count() == 1
        rlmonitor.log({"before_init": 1})
        assert threading.active_count() == 1
        handlers = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)]
        rlmonitor.init("light", "run")
        rlmonitor.finish()
        assert handlers == [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)]
        assert not (heavy - {"msgspec"}) & set(sys.modules)
    """).wait()
    assert server.get("series", run="light/run", key="before_init")["values"] == [1]


def test_bad_calls_are_counted_and_never_raise(server, job):
    output = job(
        """
        rlmonitor.init("bad", "run", config=object(), total_steps="many")
        for _ in range(3):
            rlmonitor.log(None)
            rlmonitor.log({"value": 1}, step="one")
            rlmonitor.count("negative", -1)
            rlmonitor.gauge("text", "high")
            rlmonitor.add_target("no port")
        rlmonitor.log({"value": 2, "\\ud800": 3})
        with rlmonitor.phase("\\ud800", huge=2**70, thing=object):
            pass
        """,
        RLMONITOR_STRICT="",
    ).wait()
    assert output.count("count failed, and training goes on") == 1
    assert server.run("bad/run")["dropped_by_reason"] == {"bad_call": 16}
    assert server.get("series", run="bad/run", key="value")["values"] == [2]
    assert server.get("phases", run="bad/run")[0]["attributes"] == {"huge": str(2**70), "thing": "<class 'object'>"}


def test_no_secret_reaches_the_store(server, job):
    job("""
        token = (pathlib.Path(os.environ["RLMONITOR_HOME"]) / "token").read_text().strip()
        config = {"env": {"WANDB_API_KEY": "hunter2"}, "note": f"see {token}", "max_tokens": 8}
        rlmonitor.init("secret", "run", config=config)
        raise RuntimeError(f"https://me:{config['env']['WANDB_API_KEY']}@host failed with {token}")
    """).wait(1)
    stored = json.dumps(server.get("run", run="secret/run"))
    assert '"max_tokens": 8' in stored
    assert "hunter2" not in stored
    assert server.token not in stored


def test_ipv6(home, job):
    with Server(home, host="::1") as server:
        job("rlmonitor.init('six', 'run'); rlmonitor.add_target('[::1]:9000', replica=0); wait_for('end')")
        (group,) = wait_until(lambda: server.get("targets"))
        assert group == {"targets": ["[::1]:9000"], "labels": {"job": "vllm", "replica": "0", "run": "six/run"}}


def test_a_process_that_holds_the_gil_gets_its_stack_from_outside(server, job):
    script = job("""
        import ctypes

        def hold_the_gil():
            ctypes.PyDLL(None).sleep(120)

        rlmonitor.init("gil", "run", alerts={"stall": {"min_seconds": 5}})
        for step in range(5):
            with rlmonitor.phase("reward"):
                if step == 4:
                    wait_for("seen")
                    hold_the_gil()
    """)
    wait_until(lambda: server.run("gil/run") and len(server.get("phases", run="gil/run")) == 5)
    script.allow("seen")
    alert = server.wait_for_alert("gil/run", "stall")
    assert "hold_the_gil" in alert["summary"] or "ptrace is denied" in alert["summary"]
