"""Whatever happens to the server, each record is stored once."""

import shutil
import socket
import time

import pytest

from tests.support.server import Server
from tests.support.waiting import wait_until

TRAIN = """
    rlmonitor.init("outage", "run")
    step = 0
    while not pathlib.Path("end").exists() or step < 20:
        step += 1
        with rlmonitor.phase("step"):
            rlmonitor.log({"value": step}, step)
            rlmonitor.count("steps_done")
        reached("training")
        time.sleep(0.005)
    rlmonitor.finish()
    print("steps", step)
"""


@pytest.fixture
def remote(tmp_path):
    """A server on another home, which can't take in the job's spool by itself. It is not started."""
    server = Server(tmp_path / "server")
    yield server
    server.stop()


def assert_complete(server, output):
    steps = int(output.split("steps ")[-1].split()[0])
    run = server.wait_for_state("outage/run", "finished")
    assert server.get("series", run="outage/run", key="value")["values"] == list(range(1, steps + 1))
    assert server.get("metrics", run="outage/run")[0]["value"] == steps
    assert len(server.get("phases", run="outage/run")) == steps
    assert (run["dropped"], run["attempts"], server.alerts("outage/run")) == (0, 1, [])


def test_a_server_that_starts_late_and_is_killed_twice(remote, job, home):
    script = job(TRAIN, **remote.job_environment).await_("training")
    for _ in range(2):
        remote.start()
        seen = remote.run("outage/run").get("step") or 0
        wait_until(lambda seen=seen: (remote.run("outage/run").get("step") or 0) > seen)
        remote.kill()
    remote.start()
    script.allow("end")
    assert_complete(remote, script.wait())
    assert list((home / "spool").iterdir()) == []


def test_up_takes_in_a_spool_of_its_own_home(home, job):
    server = Server(home)
    script = job(TRAIN, **server.job_environment)
    script.allow("end")
    output = script.wait()
    assert f"rlmonitor sync {home / 'spool'}" in output
    with server:
        assert_complete(server, output)
        wait_until(lambda: not list((home / "spool").iterdir()))


def test_a_wrong_token_is_reported_once_and_sync_brings_the_data(remote, job, cli, home, tmp_path):
    remote.start()
    script = job(TRAIN, RLMONITOR_URL=remote.url, RLMONITOR_TOKEN="not-the-token")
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
        assert "Stored outage/run" in cli("sync", spool, **remote.job_environment)
        assert list(spool.iterdir()) == []
    assert_complete(remote, output)


def test_a_server_that_never_answers_does_not_hold_up_training(remote, job, cli, home):
    with socket.create_server(("127.0.0.1", remote.port)):
        script = job(TRAIN, RLMONITOR_CLIENT__FINISH_SECONDS="2", **remote.job_environment)
        script.allow("end")
        output = script.wait(seconds=25)
    remote.start()
    cli("sync", home / "spool", **remote.job_environment)
    assert_complete(remote, output)


def test_without_a_spool_data_goes_straight_to_the_server(remote, job, home):
    remote.start()
    home.mkdir()
    (home / "spool").write_text("a file where the folder should be")
    script = job(TRAIN, **remote.job_environment)
    script.allow("end")
    output = script.wait()
    assert output.count("can't write to the spool") == 1
    assert_complete(remote, output)
