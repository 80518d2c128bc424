import json

import pytest

from rlmonitor.profiles.timeline import analyse_timeline
from rlmonitor.schema.errors import BadInput
from tests.profiles.files import BASE_NS, database, parts, torch_trace, write

SECRET = "hf_s3cret"


def on_device(start, end, pid=70, **more):
    return {"start": start * 1000, "end": end * 1000, "deviceId": pid - 70, "globalPid": pid << 24, **more}


def nvtx(event_type, start, end, text=None, text_id=None):
    times = {"start": start * 1000, "end": end and end * 1000}
    return {**times, "eventType": event_type, "text": text, "textId": text_id, "globalTid": 70 << 24 | 5}


TABLES = {
    "StringIds": [{"id": n, "value": v} for n, v in enumerate(["gemm", "ncclDevKernel", "update_actor", SECRET])],
    "NVTX_EVENTS": [
        nvtx(60, 0, 300, text_id=2),
        nvtx(59, 10, 20, "forward, op_id = 4"),
        nvtx(59, 11, 12, "aten::mm, op_id = 5"),
        nvtx(34, 15, None, "a mark"),
    ],
    "CUPTI_ACTIVITY_KIND_KERNEL": [on_device(0, 100, shortName=0), on_device(70, 130, shortName=1)],
    "CUPTI_ACTIVITY_KIND_MEMCPY": [on_device(200, 210)],
    "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": BASE_NS}],
    "ANALYSIS_DETAILS": [{"startTime": 5000}],
    "META_DATA_CAPTURE": [
        {"name": "PROCESS_0:ENVIRONMENT_VARIABLE", "value": value}
        for value in ('LOCAL_RANK="1"', f'HF_TOKEN="{SECRET}"', 'RANK="9"')
    ],
}


def lines(path, tables):
    rows = [{"table": table, **row} for table, some in tables.items() for row in some]
    return write(path, "".join(f"{json.dumps(row)}\n" for row in rows))


@pytest.mark.parametrize(("export", "name"), [(database, "w.1.sqlite"), (lines, "w.1.jsonl")])
def test_both_exports_give_the_same_capture_and_never_the_environment(tmp_path, profile, export, name):
    export(tmp_path / name, TABLES)
    write(tmp_path / "w.1.nsys-rep", "already exported")
    (capture,) = analyse_timeline(tmp_path).captures
    assert (capture.role, capture.rank, capture.start_ns, capture.clock) == ("update_actor", 9, BASE_NS, "epoch")
    assert parts(capture) == (100, 40, 70)
    assert [(stage.name, stage.depth) for stage in capture.stages] == [("update_actor", 0), ("forward", 1)]
    for command in "timeline", "check":
        run = profile(command, tmp_path, "--json")
        assert run.status == 0
        assert SECRET not in run.out + run.err


def test_a_line_cut_short_is_named_but_not_quoted(tmp_path):
    path = lines(tmp_path / "w.jsonl", TABLES)
    write(path, path.read_text().partition(SECRET + "\\")[0] + SECRET)
    with pytest.raises(BadInput, match=r"w\.jsonl: truncated") as refused:
        analyse_timeline(tmp_path)
    assert SECRET not in str(refused.value)


def test_the_processes_of_one_report_are_apart_and_do_not_take_the_launchers_rank(tmp_path):
    kernels = [on_device(0, 100, shortName=0), on_device(0, 40, pid=71, shortName=0)]
    database(tmp_path / "all.sqlite", {**TABLES, "CUPTI_ACTIVITY_KIND_KERNEL": kernels})
    found = {(c.rank, c.device): c.compute_us for c in analyse_timeline(tmp_path).captures}
    assert found == {(None, "pid 70 GPU 0"): 100, (None, "pid 71 GPU 1"): 40}


def test_a_host_clock_is_flagged_and_moved_beside_wall_time(tmp_path):
    lines(tmp_path / "w.jsonl", {name: TABLES[name] for name in ("StringIds", "NVTX_EVENTS", "ANALYSIS_DETAILS")})
    torch_trace(tmp_path / "t.json")
    result = analyse_timeline(tmp_path)
    assert {(c.clock, c.stages[0].start_ns) for c in result.captures} == {("epoch", BASE_NS), ("host", BASE_NS)}
    assert "host's clock" in result.notes[0]


def test_a_raw_report_is_exported_if_nsys_is_there_and_otherwise_the_command_is_printed(tmp_path, monkeypatch):
    report = write(tmp_path / "reports" / "worker 1.nsys-rep", "raw")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(BadInput, match=r"run: nsys export --type sqlite --output '.*worker 1\.sqlite' '"):
        analyse_timeline(report)
    export = database(tmp_path / "export.sqlite", TABLES)
    write(tmp_path / "bin" / "nsys", f'#!/bin/sh\n/bin/cp {export} "$5"').chmod(0o700)
    assert parts(analyse_timeline(report).captures[0]) == (100, 40, 70)
    assert list(report.parent.iterdir()) == [report]
