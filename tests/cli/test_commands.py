import csv
import json
import math
import socket

from rlmonitor.settings.home import Home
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

    assert "still running" in cli("rm", run, status=2)
    feed.end()
    cli("rm", run)
    assert server.get("runs") == list(server.home.runs.iterdir()) == []
