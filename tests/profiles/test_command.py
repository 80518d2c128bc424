import json
import os
import pty
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

from tests.profiles.files import WORK, database, group_list, memory_event, span, stage, torch_trace, write

ODD = "[red]$\\x$ \x1b[2J"


@pytest.fixture
def traces(tmp_path):
    root = tmp_path / "traces"
    memory = [memory_event(505, 1, 100, 100), memory_event(509, 2, 50, 150), span("cpu_op", ODD, 504, 2)]
    for rank in range(2):
        events = [*WORK, stage(ODD, 0, 200), stage("overlapping", 150, 150), *memory]
        torch_trace(root / "actor" / f"prof_rank-{rank}.json.gz", events)
        group_list(root, [4, 1, 1], rank=rank)
    return root


def test_json_has_the_promised_shape(profile, traces):
    run = profile("timeline", traces, "--json", "--rank", "1,5-7", "--role", "actor")
    (capture,) = json.loads(run.out)["captures"]
    assert (run.status, run.err) == (0, "")
    assert [capture[key] for key in ("role", "rank", "compute_us", "communication_us", "idle_us")] == [
        "actor",
        1,
        150,
        50,
        100,
    ]


@pytest.mark.parametrize("command", ["timeline", "memory"])
def test_names_in_tables_stay_text(profile, traces, command):
    assert "[red]$\\x$ \\x1b[2J" in profile(command, traces).out


@pytest.mark.parametrize("command", ["timeline", "memory", "check"])
def test_bad_files_are_named_and_the_rest_are_shown(profile, traces, command):
    whole = (traces / "actor" / "prof_rank-0.json.gz").read_bytes()
    (traces / "short.json.gz").write_bytes(whole[:-30])
    (traces / "scrambled.json.gz").write_bytes(whole[:40] + bytes(40) + whole[80:])
    (traces / "plain.json.gz").write_text("not compressed")
    (traces / "gone.json").symlink_to("nowhere")
    write(traces / "empty.json", "")
    write(traces / "config.json", '{"lr": 1}')
    write(traces / "notes.txt", "not a profile, and not named like one")
    run = profile(command, traces)
    assert run.status == 1
    assert "actor · rank 1" in run.out
    reasons = {file["path"]: file["reason"] for file in json.loads(profile(command, traces, "--json").out)["skipped"]}
    assert set(reasons) == {
        "short.json.gz",
        "scrambled.json.gz",
        "plain.json.gz",
        "gone.json",
        "empty.json",
        "config.json",
    }
    assert all(name in run.out + run.err for name in reasons)
    assert "truncated" in reasons["short.json.gz"]


def test_check_says_what_each_file_has_and_lacks(profile, traces):
    torch_trace(traces / "engine" / "t.json", [stage("decode", 0, 5)])
    group_list(traces, [2, 1], step=2, rank=0)
    write(traces / "raw.nsys-rep", "raw")
    write(traces / "notes.txt", "notes")
    database(traces / "other.sqlite", {"users": [{"name": "x"}]})
    result = json.loads(profile("check", traces, "--json").out)
    files = {file["path"]: file for file in result["files"]}
    assert files["actor/prof_rank-0.json.gz"]["found"][1] == "actor · rank 0 · GPU 0: 2 memory blocks"
    assert files["engine/t.json"]["missing"] == ["device activity", "rank"]
    assert [files[name]["status"] for name in ("raw.nsys-rep", "other.sqlite", "notes.txt")] == [
        "unusable",
        "unusable",
        "not read",
    ]
    assert "no rank 1 in step 2" in result["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["timeline", "missing"], "does not exist"),
        (["timeline", ".", "--rank", "9"], "filters"),
        (["timeline", ".", "--rank", "7-2"], "0,4-7"),
        (["timeline", ".", "-o", "out.svg"], ".png"),
        (["timeline", ".", "-o", "no/out.png"], "folder"),
        (["experts", "actor"], "no group_list dumps"),
        (["experts", ".", "-o", "out.trace.json"], "no trace.json output"),
        (["memory", "step_1"], "profile_memory=True"),
    ],
)
def test_mistakes_get_one_clear_line(profile, traces, monkeypatch, arguments, cause):
    monkeypatch.chdir(traces)
    run = profile(*arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err


def test_results_can_be_saved_beside_the_traces_but_never_over_one(profile, traces):
    for name in "out.json", "out.trace.json", "out.json":
        assert profile("timeline", traces, "-o", traces / name).status == 0
    assert (traces / "out.json").read_text() == profile("timeline", traces, "--json").out
    trace = torch_trace(traces / "mine.trace.json")
    before = trace.read_bytes()
    assert profile("timeline", traces, "-o", trace).status == 2
    assert trace.read_bytes() == before


def test_each_of_several_outputs_is_written(profile, traces, tmp_path):
    run = profile("timeline", traces, "--json", "-o", tmp_path / "a.json", "-o", tmp_path / "b.json")
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text() == run.out


def test_chrome_traces(profile, traces, tmp_path):
    profile("timeline", traces, "--rank", "0", "-o", tmp_path / "t.trace.json")
    events = json.loads((tmp_path / "t.trace.json").read_text())["traceEvents"]
    assert [(e["name"], e["ts"], e["dur"], e["tid"]) for e in events if e["ph"] == "X"] == [
        (ODD, 0, 200, 0),
        ("overlapping", 150, 150, 1),
    ]
    assert next(e["args"] for e in events if e["ph"] == "C") == {"compute": 100, "communication": 0, "idle": 0}
    profile("memory", traces, "--rank", "0", "-o", tmp_path / "m.trace.json")
    events = json.loads((tmp_path / "m.trace.json").read_text())["traceEvents"]
    assert [e["args"]["bytes"] for e in events if e["name"] == "allocated"] == [100, 150]
    assert [e["ph"] for e in events if e.get("cat") == "block"] == list("bebe")


@pytest.mark.parametrize("command", ["timeline", "memory", "experts"])
def test_pictures(profile, traces, tmp_path, command):
    assert profile(command, traces, "--rank", "0", "-o", tmp_path / "out.png").status == 0
    red, _, blue, _ = imread(tmp_path / "out.png").T
    assert (abs(blue - red) > 0.2).mean() > 0.005


def test_a_terminal_gets_progress(traces):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "rlmonitor", "profile", "timeline", traces, "--json"]
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True
    )
    assert b"2/2" in os.read(ours, 65536)
    assert len(json.loads(run.stdout)["captures"]) == 2
    os.close(ours)
    os.close(theirs)


def test_a_ray_address_where_nothing_listens(profile, traces):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = profile("timeline", traces, "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert run.status == 2
    assert "can't reach Ray" in run.err


ON_A_CLUSTER = """
import ray, subprocess, sys
ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=80 << 20)
address = ray.get_runtime_context().gcs_address
sys.exit(subprocess.run([sys.executable, "-m", "rlmonitor", "profile", *sys.argv[1:], "--ray", address]).returncode)
"""


@pytest.mark.ray
def test_ray_gives_the_same_result(profile, traces):
    write(traces / "empty.json", "")
    loopback_only = Path(__file__).parents[2] / "scripts" / "loopback-only"
    command = [loopback_only, sys.executable, "-c", ON_A_CLUSTER, "timeline", traces, "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (1, profile("timeline", traces, "--json").out), run.stderr
