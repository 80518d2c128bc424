import json
import shutil

import pytest

from rlmonitor.profiles.memory import analyse_memory
from rlmonitor.profiles.timeline import analyse_timeline
from rlmonitor.schema.errors import BadInput
from tests.profiles.files import BASE_NS, ascend_folder, ascend_span, database, parts, trace_view, write

TASKS = [
    ascend_span(2, "MatMul", 0, 100, args={"Task Type": "AI_CORE"}),
    ascend_span(2, "EVENT_WAIT", 100, 70, args={"Task Type": "EVENT_WAIT_SQE"}),
    ascend_span(3, "hcom_allReduce__586_0_1", 70, 60),
    ascend_span(3, "hcom_allReduce__586_1_1", 200, 10),
    ascend_span(1, "actor_update", 0, 300, args={"event_type": "start/end"}),
    ascend_span(1, "Free", 0, 999, cat="cpu_op"),
]
OVERLAP = [
    ascend_span(4, "Computing", 0, 100),
    ascend_span(4, "Communication", 70, 60),
    ascend_span(4, "Communication(Not Overlapped)", 100, 30),
    ascend_span(4, "Free", 130, 70),
    ascend_span(4, "Communication(Not Overlapped)", 200, 10),
]


def times(start, end, **more):
    return {"startNs": BASE_NS + start * 1000 + 1, "endNs": end and BASE_NS + end * 1000 + 1, **more}


STRINGS = ["MatMul", "hcom_allReduce__586_0_1", "actor_update", "aten::mm", "PTA+GE", "a.py(1): f", "b.py(2): g"]
TABLES = {
    "STRING_IDS": [{"id": number, "value": value} for number, value in enumerate(STRINGS)],
    "TASK": [times(0, 100, globalTaskId=1), times(100, 170, globalTaskId=2)],
    "COMPUTE_TASK_INFO": [{"name": 0, "globalTaskId": 1}],
    "COMMUNICATION_OP": [times(70, 130, opName=1), times(200, 210, opName=1)],
    "MSTX_EVENTS": [times(0, 300, message=2), times(5, None, message=0)],
    "OP_MEMORY": [{"name": 3, "size": 512, "allocationTime": BASE_NS + 9, "releaseTime": None, "deviceId": 0}],
    "MEMORY_RECORD": [
        {"component": 4, "timestamp": BASE_NS + 9, "totalAllocated": 600, "totalReserved": 900, "deviceId": 0}
    ],
    "PYTORCH_API": [{"name": 3, "startNs": str(BASE_NS + at), "callchainId": at} for at in (0, 5, 10)],
    "PYTORCH_CALLCHAINS": [{"id": 5, "stack": 6, "stackDepth": 1}, {"id": 5, "stack": 5, "stackDepth": 0}],
}
EXPORTS = {
    "text": lambda folder: trace_view(folder, TASKS + OVERLAP),
    "text with no overlap analysis": lambda folder: trace_view(folder, TASKS),
    "database": lambda folder: database(folder / "ascend_pytorch_profiler_3.db", TABLES),
    "both": lambda folder: [EXPORTS[kind](folder) for kind in ("text", "database")],
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_capture(tmp_path, export):
    folder = ascend_folder(tmp_path, "e2e", rank=3)
    EXPORTS[export](folder)
    write(folder / "communication.json", "{}")
    result = analyse_timeline(tmp_path)
    (capture,) = result.captures
    assert (capture.role, capture.rank, capture.start_ns, result.skipped) == ("e2e", 3, BASE_NS + 1, [])
    assert parts(capture) == (100, 40, 70)
    assert [(k.name, k.count) for k in capture.kernels] == [("MatMul", 1), ("hcom_allReduce", 2)]
    assert [stage.name for stage in capture.stages] == ["actor_update"]


def test_a_file_that_is_named_is_read_even_beside_a_database(tmp_path):
    text, _ = EXPORTS["both"](ascend_folder(tmp_path))
    assert analyse_timeline(text).captures[0].path == "trace_view.json"


def test_the_metadata_names_the_role_and_its_damage_is_reported(tmp_path):
    folder = ascend_folder(tmp_path, "folder")
    trace_view(folder, OVERLAP)
    write(folder.parent / "profiler_metadata.json", json.dumps({"role": "critic"}))
    assert analyse_timeline(tmp_path).captures[0].role == "critic"
    write(folder.parent / "profiler_metadata.json", '{"role": "cri')
    result = analyse_timeline(tmp_path)
    assert result.captures[0].role == "folder"
    assert result.skipped[0].path.endswith("profiler_metadata.json")


def test_memory_from_the_database(tmp_path):
    EXPORTS["database"](ascend_folder(tmp_path))
    (device,) = analyse_memory(tmp_path).devices
    assert (device.peak_allocated_bytes, device.peak_reserved_bytes, device.untracked_bytes) == (600, 900, 88)
    assert device.stacks[device.blocks[0].stack] == ["a.py(1): f", "b.py(2): g"]


def test_raw_data_is_exported_if_torch_npu_is_there_and_otherwise_the_command_is_printed(tmp_path, monkeypatch):
    folder = ascend_folder(tmp_path / "profile")
    write(folder.parent / "PROF_000001" / "host" / "sample.json", "{}")
    with pytest.raises(BadInput, match=r"run: python -c .*analyse.*host_0_ascend_pt$"):
        analyse_timeline(tmp_path / "profile")

    trace_view(tmp_path / "exported", OVERLAP)
    copy = f"def analyse(path): __import__('shutil').copytree({str(tmp_path / 'exported')!r}, path + '/{folder.name}')"
    write(tmp_path / "site" / "torch_npu" / "profiler" / "profiler.py", copy)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert parts(analyse_timeline(tmp_path / "profile").captures[0]) == (100, 40, 70)

    shutil.rmtree(folder)
    shutil.rmtree(tmp_path / "exported")
    with pytest.raises(BadInput, match="exporter failed"):
        analyse_timeline(tmp_path / "profile")
