import gzip
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.importers.logs.writers import collapsed, learning, tensorboard, verl_console
from tests.support.waiting import free_port, wait_until

IMPORT = [sys.executable, "-m", "rlmonitor", "import"]
FAILED = learning(1, 100) + collapsed(101, 120)


@pytest.fixture(scope="module")
def shared(module_server):
    return module_server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "train.log"


@pytest.fixture
def follow(path):
    def follow(server, run):
        command = [*IMPORT, path, "--run", run, "--follow"]
        process = subprocess.Popen(command, env=os.environ | server.job_environment, stdout=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield follow


def load(server, path, *flags):
    done = subprocess.run(
        [*IMPORT, path, *flags], env=os.environ | server.job_environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def append(path, rows):
    with path.open("ab") as file:
        file.write(verl_console(rows))


def hear(process, words):
    assert any(words in line for line in process.stdout)


def assert_rewards(server, run, rows):
    series = server.get("series", run=run, key="critic/score/mean")
    assert series["steps"] == [step for step, _ in rows]
    assert series["values"] == pytest.approx([values["critic/score/mean"] for _, values in rows])


def pages(server, run):
    return [alert["name"] for alert in server.alerts(run) if alert["notify"] and alert["severity"] == "critical"]


@pytest.mark.parametrize("write", [verl_console, tensorboard])
def test_importing_again_doubles_nothing(shared, path, write):
    path.write_bytes(write(FAILED[:115])[:-25])
    run = load(shared, path).split(" as ")[1].split()[0]
    assert run.startswith("imported/train-")
    moved = path.rename(path.with_name("moved.gz"))
    moved.write_bytes(gzip.compress(write(FAILED)))
    assert f"Imported 120 steps as {run}" in load(shared, moved)
    assert "already has all" in load(shared, moved)
    assert_rewards(shared, run, FAILED)
    assert (shared.run(run)["attempts"], shared.run(run)["state"]) == (1, "finished")
    shared.wait_for_alert(run, "reward_collapse")
    assert len(shared.alerts(run, "reward_collapse")) == 1
    assert pages(shared, run) == []


def test_a_resume_is_a_second_attempt(shared, path):
    append(path, FAILED)
    load(shared, path, "--run", "logs/resumed")
    append(path, learning(91, 110))
    assert "in 2 attempts" in load(shared, path, "--run", "logs/resumed")
    assert_rewards(shared, "logs/resumed", learning(1, 110))
    assert shared.run("logs/resumed")["attempts"] == 2
    assert [alert["attempt"] for alert in shared.alerts("logs/resumed", "reward_collapse")] == [1]


def test_the_server_judges_the_named_reward(shared, path):
    append(path, [(step, {"judge": values["critic/score/mean"], "": 1, "k" * 600: 1}) for step, values in FAILED])
    load(shared, path, "--run", "logs/named", "--reward-key", "judge")
    assert "judge" in shared.wait_for_alert("logs/named", "reward_collapse")["keys"]


@pytest.mark.parametrize(("flags", "message"), [([], "rlmonitor up"), (["--run", "lonely"], "project/name")])
def test_refusals_name_their_cause(path, monkeypatch, flags, message):
    append(path, learning(1, 3))
    monkeypatch.setenv("RLMONITOR_URL", f"http://127.0.0.1:{free_port()}")
    done = subprocess.run([*IMPORT, path, *flags], capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr


def test_following_reopens_an_imported_run_and_pages_for_new_steps(shared, path, follow):
    append(path, learning(1, 100))
    load(shared, path, "--run", "logs/live")
    for stop, rows in [(signal.SIGINT, []), (signal.SIGTERM, collapsed(101, 120))]:
        follower = follow(shared, "logs/live")
        hear(follower, "Following")
        load(shared, path, "--run", "logs/live")
        assert shared.run("logs/live")["state"] == "running"
        append(path, rows)
        follower.send_signal(stop)
        assert follower.wait(60) == 0
        assert (shared.run("logs/live")["state"], shared.run("logs/live")["attempts"]) == ("finished", 1)
    shared.wait_for_alert("logs/live", "reward_collapse")
    assert pages(shared, "logs/live") == ["reward_collapse"]
    assert_rewards(shared, "logs/live", FAILED)


def test_following_from_an_empty_file_through_an_end_and_a_fresh_start(shared, path, follow):
    path.touch()
    follower = follow(shared, "logs/whole")
    hear(follower, "Waiting")
    append(path, learning(1, 100))
    shared.wait_for_state("logs/whole", "running")
    with path.open("a") as file:
        print("Final validation metrics: None", file=file)
    shared.wait_for_state("logs/whole", "finished")
    path.write_bytes(verl_console(collapsed(1, 20)))
    wait_until(lambda: shared.run("logs/whole")["step"] == 20)
    assert (shared.run("logs/whole")["state"], shared.run("logs/whole")["attempts"]) == ("running", 2)
    assert pages(shared, "logs/whole") == []


def test_following_outlasts_the_server(server, path, follow):
    append(path, learning(1, 10))
    follower = follow(server, "logs/outage")
    hear(follower, "Following")
    server.stop()
    append(path, learning(11, 20))
    hear(follower, "until the server is back")
    server.start()
    hear(follower, "has every row")
    assert_rewards(server, "logs/outage", learning(1, 20))
    server.stop()
    append(path, learning(21, 30))
    follower.terminate()
    hear(follower, "rlmonitor sync")
    assert follower.wait(60) == 0
    server.start()
    server.wait_for_state("logs/outage", "finished")
    assert_rewards(server, "logs/outage", learning(1, 30))
    assert pages(server, "logs/outage") == []
