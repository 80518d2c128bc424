import os
import socket
import sys
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest

from rlmonitor.collector import processes
from rlmonitor.settings.address import read_server_record
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from rlmonitor.stack import children, health, logs
from rlmonitor.stack.plan import prepare
from rlmonitor.stack.ports import reserve_port
from rlmonitor.stack.programs import PROMETHEUS
from tests.stack.stand_ins import all_gone, child_named, configure, web_server
from tests.support.server import Server
from tests.support.stack import Stack, require
from tests.support.waiting import free_port, wait_until


def test_a_program_that_dies_is_restarted_and_all_stop_with_the_server(home):
    with Stack(home) as stack:
        first = child_named(stack, "prometheus.yml")
        first.kill()
        wait_until(lambda: "Prometheus is running again" in stack.log)
        assert "Prometheus was killed by signal 9" in stack.log
        assert stack.query("vector(1)")
        started = stack.children()
    assert len(started) == 3
    assert all_gone(started)
    assert (home / "logs/prometheus.log").read_text().count("Server is ready") == 2


def test_nothing_outlives_a_killed_server(home):
    with Stack(home) as stack:
        started = stack.children()
        stack.kill()
        wait_until(lambda: all_gone(started))


@pytest.mark.parametrize("remedy", ["up", "down"])
def test_what_outlives_the_watchdog_too_is_stopped_by_the_next_command(home, cli, remedy):
    with Stack(home) as stack:
        watchdog = child_named(stack, "rlmonitor.stack.children")
        orphans = [child for child in stack.children() if child != watchdog]
        watchdog.kill()
        stack.kill()
        assert not all_gone(orphans)
        if remedy == "up":
            assert stack.start().query("vector(1)")  # on the same ports, and the same data
        else:
            assert "Stopped what the last one left running" in cli("down")
        assert all_gone(orphans)


def test_a_pid_that_now_belongs_to_another_process_is_left_alone(home):
    home.mkdir()
    me = os.getpid()
    listed = f'[{{"pid": {me}, "born": {processes.birth_of(me) - 100}, "pid_space": "{processes.pid_space()}"}}]'
    (home / "children.json").write_text(listed)
    assert children.stop_leftovers(Home()) == 0


def test_a_child_that_ignores_sigterm_is_killed_with_all_its_descendants(home, tmp_path, monkeypatch):
    monkeypatch.setattr(children, "_GRACE_SECONDS", 0.3)
    source = (
        "import pathlib, signal, subprocess, sys, time; signal.signal(signal.SIGTERM, signal.SIG_IGN);"
        "subprocess.Popen(['sleep', '100']); subprocess.Popen(['sleep', '100'], start_new_session=True);"
        "pathlib.Path(sys.argv[1]).touch(); time.sleep(100)"
    )
    home.mkdir()
    with children.Children(Home()) as owned:
        leader = psutil.Process(owned.start([sys.executable, "-c", source, tmp_path / "started"], os.environ).pid)
        wait_until((tmp_path / "started").exists)
        family = [leader, *leader.children()]
    assert len(family) == 3
    wait_until(lambda: all_gone(family), 20)
    assert owned.start(["true"], os.environ) is None


@pytest.mark.ray
def test_the_demo_waits_for_no_program_and_ends_with_the_server(home, tmp_path):
    never_ready = tmp_path / "prometheus"
    never_ready.write_text("#!/bin/sh\nexec sleep 300\n")
    never_ready.chmod(0o755)
    off = {"enabled": False}
    prometheus = {"binary": str(never_ready), "port": free_port()}
    configure(home, stack={"prometheus": prometheus, "alertmanager": off, "grafana": off})
    with Server(home, flags=["--demo"], RLMONITOR_URL=f"http://127.0.0.1:{free_port()}") as server:
        [run] = wait_until(lambda: server.get("runs"))
        assert run["run"].startswith("demo/")
        assert not read_server_record(server.home).ready
        wait_until(lambda: server.run(run["run"])["step"], 200)
        started = psutil.Process(server.process.pid).children(recursive=True)
    wait_until(lambda: all_gone(started), 30)


def test_a_configuration_that_prometheus_refuses_is_reported_and_costs_nothing_else(home, cli):
    require("prometheus")
    prometheus = {"port": free_port(), "remote_write": [{"ulr": "http://127.0.0.1:1"}]}
    configure(
        home, stack={"prometheus": prometheus, "alertmanager": {"port": free_port()}, "grafana": {"enabled": False}}
    )
    try:
        said = cli("up", "--detach", "--port", free_port())
        assert said.count("NOT READY") == 1
        assert "field ulr not found" in said
        assert "field ulr not found" in cli("doctor", status=1)
        assert (home / "logs/server.log").read_text().count("Prometheus exited with status") == 1
    finally:
        assert "Stopped." in cli("down")


def test_with_no_programs_the_server_runs_and_says_what_to_do(home, tmp_path):
    with Server(home, flags=(), PATH=str(tmp_path)) as server:
        wait_until(lambda: "Not installed: Prometheus, Alertmanager, Grafana. Run `rlmonitor install`" in server.log)


def test_a_chosen_port_that_is_in_use_names_its_setting(cli):
    require("prometheus")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = cli("up", "--port", free_port(), status=2, RLMONITOR_STACK__PROMETHEUS__PORT=str(port))
    assert f"port {port} is already in use" in said
    assert "stack.prometheus.port" in said


def test_the_usual_port_gives_way_to_a_program_that_has_it():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        low = probe.getsockname()[1] % 2000 + 5000  # leaves room for the spare ones
    program = replace(PROMETHEUS, usual_port=low)
    with reserve_port(program, "127.0.0.1", None) as claim:
        assert claim.getsockname()[1] == low
    with socket.create_server(("127.0.0.1", low)), reserve_port(program, "127.0.0.1", None) as claim:
        assert claim.getsockname()[1] == low + 20_000


def test_two_homes_get_different_ports_before_either_has_started_anything(tmp_path):
    require("prometheus")
    with ExitStack() as held:
        plans = [prepare(home, load_settings(home), held) for home in (Home(tmp_path / "a"), Home(tmp_path / "b"))]
    urls = [launch.url for plan in plans for launch in plan.launches]
    assert len(set(urls)) == len(urls) >= 2
    assert any("Port 9090 is in use" in note and "stack.prometheus.port" in note for note in plans[1].notes)


def test_host_opens_the_server_but_not_prometheus_or_alertmanager(home):
    require("prometheus")
    with ExitStack() as held:
        plan = prepare(Home(), load_settings(Home(), host="127.0.0.2"), held)
    flags = [word for launch in plan.launches for word in launch.command if word.startswith("--web.listen")]
    assert flags
    assert all("=127.0.0.1:" in flag for flag in flags)
    assert "127.0.0.2:8642" in (home / "stack/config/prometheus.yml").read_text()


def test_another_prometheus_on_our_port_is_not_taken_for_ours():
    with web_server({"/-/ready": b"Ready."}) as other:
        assert not health.is_ready(Home(), PROMETHEUS, other.url)
    assert ["Authorization" in request.headers for request in other.requests] == [False]


def test_a_long_log_is_rotated_under_its_writer(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 5)
    with logs.open_log(tmp_path / "a.log") as log:
        log.write(b"the first part")
        log.flush()
        logs.rotate(tmp_path / "a.log")
        log.write(b"next")
    assert ((tmp_path / "a.log.1").read_text(), (tmp_path / "a.log").read_text()) == ("the first part", "next")


def test_a_complaint_is_shown_without_its_secret(tmp_path):
    (tmp_path / "a.log").write_text('ts=1 level=error err="parse https://me:hunter2@host/\x1b"\nts=2 level=info bye\n')
    assert logs.last_complaint(tmp_path / "a.log", 0) == 'err="parse https://[redacted]@host/\\x1b"'


def test_down_forgets_a_server_from_before_a_reboot_but_not_one_on_another_host(home, cli):
    home.mkdir()
    record = '{"url": "http://127.0.0.1:1", "pid": %d, "pid_space": "another boot", "born": 0, "host": "%s"}'
    (home / "server.json").write_text(record % (os.getpid(), "elsewhere"))
    assert "started on elsewhere" in cli("down", status=2)
    (home / "server.json").write_text(record % (os.getpid(), socket.gethostname()))
    assert "No server is running" in cli("down")
