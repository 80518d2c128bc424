import csv
import json
import math
import socket
from importlib.metadata import version

import numpy as np
import pytest

from rlmonitor.settings.home import Home
from tests.support.made_runs import MadeRun
from tests.support.uploads import Feed, posting_to
from tests.support.waiting import free_port


def test_up_status_and_down(cli, tmp_path):
    assert "rlmonitor up" in cli("status", status=1, RLMONITOR_PORT=str(free_port()))
    port = free_port()
    try:
        said = cli("up", "--detach", "--server-only", "--port", port)
        said += cli("status") + cli("runs")
        assert f"http://127.0.0.1:{port}" in said
        assert Home().token() not in said
        assert "already runs" in cli("up", "--detach", "--port", free_port(), status=2)
        assert f"port {port} on 127.0.0.1 is already in use" in cli(
            "up", "--port", port, status=2, RLMONITOR_HOME=str(tmp_path / "other")
        )
    finally:
        assert "Stopped" in cli("down")
    socket.create_server(("127.0.0.1", port)).close()
    assert "No server" in cli("down")


def test_version(cli):
    assert cli("--version") == f"rlmonitor {version('rlmonitor')}\n"


def test_a_silence_of_a_mistyped_name_warns(server, cli):
    Feed(posting_to(server), "a/b").log([(1, {"reward": 0})])
    assert cli("silence", "a/b", "stall") == "stall is silenced for good.\n"
    assert "Did you mean stall?" in cli("silence", "a/b", "stal")


def test_status_shows_the_alerts_of_running_runs(server, cli):
    running, ended = Feed(posting_to(server), "a/\x9b"), Feed(posting_to(server), "a/ended")
    running.collapse()
    ended.collapse()
    ended.end()
    (alert,) = server.alerts("a/\x9b", "reward_collapse")
    lines = [line for line in cli("status").splitlines() if "reward_collapse" in line]
    assert lines == [f"CRITICAL reward_collapse in a/\\x9b: {alert['summary']}"]


def test_status_shows_an_alert_that_belongs_to_no_run(server, cli):
    alert = {"status": "firing", "labels": {"alertname": "monitor_disk_full", "severity": "critical"}}
    server.http.post("/api/v1/alertmanager", json={"alerts": [alert]}).raise_for_status()
    assert "CRITICAL monitor_disk_full in rlmonitor" in cli("status")


def test_a_long_export_has_every_cell_whether_or_not_a_piece_has_gaps(server, cli):
    run, keys, steps = MadeRun(server, "a/long"), [f"key_{number}" for number in range(600)], np.arange(2000)
    cells = (steps[:, None] + np.arange(len(keys)) / 1024).astype(object)
    cells[700, 3], cells[1800, 599] = math.inf, math.nan
    for some in np.split(steps, 10):
        run.log(some, some, dict(zip(keys, cells[some].T, strict=True)))
    run.log([900], [900], {"rare": [-math.inf]})
    cells[700, 3], cells[1800, 599] = "+Inf", "NaN"
    expected = [dict(zip(["step", *keys], [step, *row], strict=True)) for step, row in enumerate(cells.tolist())]
    expected[900]["rare"] = "-Inf"

    records = [json.loads(line) for line in cli("export", "a/long", "--format", "jsonl").splitlines()]
    assert [record.pop("timestamp") for record in records] == pytest.approx(run.origin_ns / 1e9 + steps, abs=0.001)
    assert records == expected
    rows = list(csv.DictReader(cli("export", "a/long").splitlines()))
    assert all(row.pop("timestamp") for row in rows)
    assert rows == [{"rare": ""} | {key: str(value) for key, value in each.items()} for each in expected]


def test_runs_export_and_rm(server, cli, tmp_path):
    run = "../odd/[red]\x9b name"
    feed = Feed(posting_to(server), run)
    feed.log([(1, {"reward": 0.25, "step": 9, '=a,"b"': math.nan}), (2, {"reward": 1e-30})])
    assert "../odd/[red]\\x9b name  running  2" in cli("runs")

    header, first, second = csv.reader(cli("export", run).splitlines())
    assert header == ["_step", "timestamp", "reward", "step", '\'=a,"b"']
    assert (first[0], first[2:], second[2:]) == ("1", ["0.25", "9.0", "NaN"], ["1e-30", "", ""])
    output = tmp_path / "run.jsonl"
    cli("export", run, "-o", output)
    first, second = map(json.loads, output.read_text().splitlines())
    assert (first['=a,"b"'], sorted(second)) == ("NaN", ["_step", "reward", "timestamp"])
    assert "no run" in cli("export", "a/b", "-o", output, status=2)
    assert len(output.read_text().splitlines()) == 2
    nowhere = tmp_path / "missing" / "run.csv"
    assert cli("export", run, "-o", nowhere, status=2) == f"rlmonitor: {nowhere}: No such file or directory\n"
    assert "has no stored rollouts" in cli("export", run, "--rollouts")

    assert "still running" in cli("rm", run, status=2)
    feed.end()
    cli("rm", run)
    assert server.get("runs") == list(server.home.runs.iterdir()) == []
