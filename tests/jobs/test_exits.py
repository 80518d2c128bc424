"""How a job ends decides its state."""

import signal

import pytest

from tests.support.server import Server
from tests.support.waiting import wait_until

START = "rlmonitor.init('exit', os.environ['NAME']); rlmonitor.log({'reward': 1})\n"
ENDINGS = {
    "plain": ("pass", "finished", ""),
    "finish": ("rlmonitor.finish()", "finished", ""),
    "exit_0": ("sys.exit(0)", "finished", ""),
    "raise_main": ("def main(): return 0\nraise SystemExit(main())", "finished", ""),
    "caught_exit": ("try: sys.exit(2)\nexcept SystemExit: pass", "finished", ""),
    "caught_error": ("try: 1 / 0\nexcept Exception: pass", "finished", ""),
    "retry": ("try: 1 / 0\nexcept Exception: rlmonitor.init('exit', 'retry'); rlmonitor.finish()", "finished", ""),
    "crash": ("1 / 0", "failed", "ZeroDivisionError: division by zero"),
    "finally": ("try: 1 / 0\nfinally: rlmonitor.finish()", "failed", "ZeroDivisionError"),
    "like_hydra": ("try: 1 / 0\nexcept Exception: sys.exit(1)", "failed", "ZeroDivisionError"),
    "finish_3": ("rlmonitor.finish(exit_code=3)", "failed", "exit code 3"),
    "exit_3": ("sys.exit(3)", "failed", "exit code 3"),
    "raise_3": ("raise SystemExit(3)", "failed", "exit code 3"),
    "graceful_sigterm": (
        "import signal\nsignal.signal(15, lambda *_: sys.exit(0))\nos.kill(os.getpid(), 15)\ntime.sleep(9)",
        "failed",
        "SIGTERM",
    ),
    "sigterm": ("time.sleep(1.5); os.kill(os.getpid(), 15)", "lost", "pid is gone"),
    "sigkill": ("time.sleep(1.5); os.kill(os.getpid(), 9)", "lost", "pid is gone"),
    "ctrl_c": ("raise KeyboardInterrupt", "failed", "KeyboardInterrupt"),
}


def test_each_ending_gives_its_state(server, job):
    for script in [job(START + source, NAME=name) for name, (source, _, _) in ENDINGS.items()]:
        script.wait(None)
    for name, (_, state, reason) in ENDINGS.items():
        run = wait_until(
            lambda name=name: (row := server.run(f"exit/{name}")).get("state", "running") != "running" and row
        )
        assert (name, run["state"]) == (name, state)
        assert reason in run["reason"]
        assert bool(run["critical"]) == (state != "finished" and name != "ctrl_c")
    assert "1 / 0" in server.get("run", run="exit/crash")["attempts"][0]["end"]["traceback"]


MAIN = """
    def main():
        rlmonitor.init("exit", os.environ["NAME"])
        return {"good": 0, "bad": 3}[os.environ["NAME"].partition("_")[0]]

    if __name__ == "__main__":
        if (method := os.environ["NAME"].partition("_")[2]) == "exit":
            sys.exit(main())
        import multiprocessing
        multiprocessing.get_context(method).Process(target=main).start()
"""


def test_a_run_inside_main_or_in_a_child_of_multiprocessing(server, job):
    expected = {f"good_{how}": "finished" for how in ("exit", "fork", "spawn")}
    expected |= dict.fromkeys(("bad_exit", "crashes_fork", "crashes_spawn"), "failed")
    for script in [job(MAIN, NAME=name) for name in expected]:
        script.wait(None)
    assert {name: server.run(f"exit/{name}")["state"] for name in expected} == expected


def test_a_job_on_another_host_is_lost_when_its_connection_closes(home, job):
    """Its forked child lives on, and must not keep the connection open."""
    with Server(home, RLMONITOR_ALERTS__RUN_LOST__RECONNECT_SECONDS="2") as server:
        script = job(
            """
            from rlmonitor.client import identity
            identity.pid_space = lambda: "another host"
            rlmonitor.init("exit", "remote")
            with rlmonitor.phase("save"):
                wait_for("fork")
                if os.fork() == 0:
                    wait_for("end")
                    os._exit(0)
                reached("forked")
                time.sleep(300)
            """,
            **server.job_environment,
        )
        wait_until(lambda: server.run("exit/remote") and server.get("phases", run="exit/remote"))
        script.allow("fork")
        script.await_("forked").process.kill()
        try:
            alert = server.wait_for_alert("exit/remote", "run_lost")
        finally:
            script.allow("end")
        assert "inside save" in alert["summary"]
        assert "connection closed" in alert["summary"]
        assert server.get("phases", run="exit/remote")[0]["error"] == "its process stopped before it ended"


def test_silence_warns_then_pages_then_recovers(home, job):
    limits = {"RLMONITOR_ALERTS__RUN_LOST__WARNING_SECONDS": "3", "RLMONITOR_ALERTS__RUN_LOST__SILENCE_SECONDS": "6"}
    with Server(home, **limits) as server:
        script = job("rlmonitor.init('exit', 'frozen'); wait_for('end')", **server.job_environment)
        server.wait_for_state("exit/frozen", "running")
        script.process.send_signal(signal.SIGSTOP)
        server.wait_for_state("exit/frozen", "lost")
        script.process.send_signal(signal.SIGCONT)
        server.wait_for_state("exit/frozen", "running")
        alerts = server.alerts("exit/frozen")[-2:]
        assert [(each["name"], each["severity"], each["firing"]) for each in alerts] == [
            ("run_silent", "warning", False),
            ("run_lost", "critical", False),
        ]


@pytest.mark.parametrize("launcher", [("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")])
def test_ranks_share_an_attempt_that_only_rank_0_ends(server, job, launcher):
    source = """
        rlmonitor.init("exit", "ranks")
        with rlmonitor.phase("work"):
            wait_for(os.environ["WAIT"]) if "WAIT" in os.environ else None
    """
    rank, size = launcher
    for launch in (1, 2):
        first = job(source, **{rank: "0", size: "2", "WAIT": f"go{launch}"})
        job(source, **{rank: "1", size: "2"}).wait()
        wait_until(lambda launch=launch: len(server.get("phases", run="exit/ranks")) == 2 * launch)
        assert (server.run("exit/ranks")["state"], server.run("exit/ranks")["attempts"]) == ("running", launch)
        first.allow(f"go{launch}")
        first.wait()
        assert server.run("exit/ranks")["state"] == "finished"
    assert sorted(phase["lane"] for phase in server.get("phases", run="exit/ranks")) == ["rank_0"] * 2 + ["rank_1"] * 2
