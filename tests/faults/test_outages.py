"""Whatever happens to the server, each record is stored once."""

import shutil
import socket
import time

from tests.support.server import Server
from tests.support.steady_job import STEADY_JOB, assert_complete, stored_step
from tests.support.waiting import wait_until


def test_a_server_that_starts_late_and_is_killed_twice(remote, job, home):
    script = job(STEADY_JOB, **remote.job_environment).await_("training")
    for _ in range(2):
        remote.start()
        seen = stored_step(remote)
        wait_until(lambda seen=seen: (stored_step(remote)) > seen)
        remote.kill()
    remote.start()
    script.allow("end")
    assert_complete(remote, script.wait())
    assert list((home / "spool").iterdir()) == []


def test_up_takes_in_a_spool_of_its_own_home(home, job):
    server = Server(home)
    script = job(STEADY_JOB, **server.job_environment)
    script.allow("end")
    output = script.wait()
    assert f"rlmonitor sync {home / 'spool'}" in output
    with server:
        assert_complete(server, output)
        wait_until(lambda: not list((home / "spool").iterdir()))


def test_a_wrong_token_is_reported_once_and_sync_brings_the_data(remote, job, cli, home, tmp_path):
    remote.start()
    script = job(STEADY_JOB, RLMONITOR_URL=remote.url, RLMONITOR_TOKEN="not-the-token")
    wait_until(lambda: "refused our token" in script.output)
    time.sleep(2.5)  # it is refused again
    script.allow("end")
    output = script.wait()
    assert output.count("refused our token") == 1
    assert "not-the-token" not in output
    assert remote.get("runs") == []
    assert "refused our token" in cli("sync", home / "spool", status=2, RLMONITOR_URL=remote.url)
    copy = shutil.copytree(home / "spool", tmp_path / "copy")
    for spool in (home / "spool", copy):
        assert "Stored steady/run" in cli("sync", spool, **remote.job_environment)
        assert list(spool.iterdir()) == []
    assert_complete(remote, output)


def test_a_server_that_never_answers_does_not_hold_up_training(remote, job, cli, home):
    with socket.create_server(("127.0.0.1", remote.port)):
        script = job(STEADY_JOB, RLMONITOR_CLIENT__FINISH_SECONDS="2", **remote.job_environment)
        script.allow("end")
        output = script.wait(seconds=25)
    remote.start()
    cli("sync", home / "spool", **remote.job_environment)
    assert_complete(remote, output)


def test_a_clock_that_is_wrong_and_then_jumps(server, job):
    script = job(
        """
    real = time.time_ns
    time.time_ns = lambda: real() + (-3600 if (HERE / "jump").exists() else 86400) * 10**9
    time.time = lambda: time.time_ns() / 1e9"""
        + STEADY_JOB
    )
    wait_until(lambda: stored_step(server) > 400)
    script.allow("jump")
    seen = stored_step(server)
    wait_until(lambda: stored_step(server) > seen + 200)
    script.allow("end")
    assert_complete(server, script.wait())
    phases = server.get("phases", run="steady/run")
    run = server.run("steady/run")
    times = [run["started_ns"], run["heard_ns"], *(each["start_ns"] for each in phases)]
    assert all(abs(each - time.time_ns()) < 600e9 for each in times)
    assert all(0 <= each["end_ns"] - each["start_ns"] < 60e9 for each in phases)
