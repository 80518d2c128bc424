"""What leaves the machine: reports, and profiles that are attached to a run."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.profiles import sharing
from rlmonitor.profiles.memory import analyse_memory
from rlmonitor.profiles.sharing import shareable, short_frame
from rlmonitor.profiles.view import view_of
from rlmonitor.store.profiles import MOST_PROFILES
from tests.profiles.files import BASE_NS, ascend_folder, database, memory_event, span, torch_trace, write
from tests.profiles.test_nsight import SECRET, TABLES
from tests.support.made_runs import MadeRun
from tests.support.server import Server
from tests.support.waiting import wait_until

API = "/api/v1/profiles"


@pytest.fixture
def site(shared_server):
    return shared_server


@pytest.fixture
def run(site, request):
    """An ended run, on a server that commands find."""
    name = f"made/{request.node.name}"
    MadeRun(site, name).end()
    return name


def embedded(report):
    return json.loads(re.search(r'id="embedded">(.*?)</script>', report)[1])


def memory_trace(path, frame="/home/someone/project/train.py(1): main"):
    events = [span("python_function", frame, 0, 25), memory_event(12.001, 1, 100, 100), memory_event(20, 1, -100, 0)]
    return torch_trace(path, events)


@pytest.mark.parametrize(
    ("frame", "short"),
    [
        ("/home/someone/env/lib/python3.11/site-packages/torch/nn/module.py(1): f", "torch/nn/module.py(1): f"),
        ("/usr/lib/python3.10/multiprocessing/spawn.py(1): f", "multiprocessing/spawn.py(1): f"),
        ("/lustre/home/someone/train.py(1): f", "train.py(1): f"),
        ("/Users/someone/code/train.py(1): f", "code/train.py(1): f"),
        ("/mnt/team/someone/code/verl/workers/actor.py(1): f", "verl/workers/actor.py(1): f"),
        ("verl/workers/actor/dp_actor.py(1): f", "verl/workers/actor/dp_actor.py(1): f"),
        ("<built-in method mm>", "<built-in method mm>"),
    ],
)
def test_a_frame_keeps_what_finds_the_code(frame, short):
    assert short_frame(frame) == short


@given(st.lists(st.text("abc._", min_size=1), min_size=1))
def test_a_frame_keeps_its_file_and_never_the_name_of_a_home(parts):
    short = short_frame(f"/home/someone/{'/'.join(parts)}(1): f")
    assert short.endswith(f"{parts[-1]}(1): f") and "someone" not in short


def test_a_view_counts_exact_times_from_the_start_and_leaves_the_result_alone(tmp_path):
    result = analyse_memory(memory_trace(tmp_path / "t.json"))
    view = view_of(shareable(result, tmp_path))
    (device,) = view.result.devices
    assert view.origin_ns == BASE_NS + 12_001
    assert (device.blocks[0].allocated_ns, device.blocks[0].released_ns) == (0, 7999)
    assert (device.allocated.time_ns, device.allocated.bytes) == ([0, 7999], [100, 0])
    assert result.devices[0].peak_ns == view.origin_ns and "/home/someone" in result.devices[0].stacks[0][0]


def test_neither_a_report_nor_a_run_gets_the_environment_or_local_folders(site, run, profile, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no exporter is found
    traces, report = tmp_path / "someone's private" / "traces", tmp_path / "report.html"
    database(traces / "w.sqlite", TABLES)
    memory_trace(traces / "t.json")
    write(traces / "raw.nsys-rep", "raw")
    ascend_folder(traces)
    reports = {}
    for kind in "timeline", "memory":
        done = profile(kind, traces, "-o", report, "--run", run)
        assert done.status == 1 and "private" in done.err  # the terminal has the command in full
        reports[kind] = embedded(report.read_text())
        assert site.get("profiles/view", run=run, id=site.get("profiles", run=run)[0]["id"]) == reports[kind]
    assert "traces/raw.nsys-rep" in reports["timeline"]["result"]["skipped"][1]["reason"]
    assert reports["memory"]["result"]["devices"][0]["stacks"] == [["project/train.py(1): main"]]
    kept = json.dumps(reports).encode() + b"".join(path.read_bytes() for path in site.home.runs.iterdir())
    assert not [text for text in (SECRET, "someone", str(tmp_path)) if text.encode() in kept]


def test_attaching_twice_doubles_nothing_and_removing_leaves_the_rest(site, run, profile, tmp_path):
    for rank in range(2):
        torch_trace(tmp_path / "step_5" / "actor" / f"prof_rank-{rank}.json", rank=rank)
    links = [profile("timeline", tmp_path, "--run", run, *more).err for more in ([], ["-j", "1"], ["--rank", "1"])]
    one, both = site.get("profiles", run=run)
    assert links[0] == links[1] == f"attached: {site.url}/profiles?run={run}&id={both['id']}\n"
    assert (one["covers"], both["covers"]) == ("actor · rank 1 · step 5", "actor · 2 ranks · step 5")
    where = {"run": run, "id": both["id"]}
    assert [site.http.delete(API, params=where).status_code for _ in range(2)] == [200, 404]
    assert site.http.get(f"{API}/view", params=where).status_code == 404
    assert site.get("profiles", run=run) == [one]


def test_an_unknown_run_is_refused_before_any_file_is_read(run, profile, tmp_path):
    done = profile("timeline", tmp_path / "absent", "--run", run + "x")
    assert done.status == 2 and f"there is no run '{run}x'. Did you mean '{run}'?" in done.err


def test_a_result_over_the_limit_is_still_shown_and_written(site, run, profile, tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "ATTACHMENT_BYTES", 100)
    done = profile("timeline", torch_trace(tmp_path / "t.json"), "--run", run, "-o", tmp_path / "t.html")
    assert done.status == 2 and "not attached" in done.err and "--step" in done.err
    assert "gemm" in done.out and "gemm" in (tmp_path / "t.html").read_text()
    assert site.get("profiles", run=run) == []


def test_the_server_refuses_what_is_no_result_and_more_than_a_run_holds(site, run, profile, tmp_path):
    result = json.loads(profile("timeline", torch_trace(tmp_path / "t.json"), "--json").out)

    def attach(**changes):
        return site.http.post(API, params={"run": run}, json={"name": "t", "result": result | changes})

    refused = attach(captures=[]), attach(rlmonitor_profile="check"), attach(gaps="none")
    assert [reply.status_code for reply in refused] == [400] * 3
    assert site.http.post(API, params={"run": run}, content=b" " * (sharing.ATTACHMENT_BYTES + 1)).status_code == 413
    statuses = [attach(notes=[str(number)]).status_code for number in range(MOST_PROFILES + 1)]
    assert statuses == [200] * MOST_PROFILES + [409]
    assert attach(notes=["0"]).status_code == 200


def test_a_profile_outlives_a_restart_and_does_not_bring_an_old_run_back(home, profile, tmp_path, monkeypatch):
    with Server(home) as server:
        monkeypatch.setenv("RLMONITOR_URL", server.url)
        MadeRun(server, "made/old", seconds_ago=10**6).end()
        server.stop()
        server.start()
        assert profile("timeline", torch_trace(tmp_path / "t.json"), "--run", "made/old").status == 0
        wait_until(lambda: "made/old" not in server.http.get("/metrics").text, what="the run to leave /metrics")
        server.kill()
        server.start()
        assert [each["name"] for each in server.get("profiles", run="made/old")] == ["t.json"]
