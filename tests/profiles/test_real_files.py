"""Files from the real tools: torch's own, written now, and the public samples in the folder RL_SAMPLES."""

import csv
import os
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from rlmonitor.profiles.check import check_profiles
from rlmonitor.profiles.experts import analyse_experts
from rlmonitor.profiles.memory import analyse_memory
from rlmonitor.profiles.timeline import analyse_timeline
from tests.profiles.files import parts
from tests.support.trainers import interpreter

WRITE_WITH_TORCH = """
import sys, torch
from pathlib import Path
from verl.utils.profiler.torch_profile import get_torch_profiler

def allocate():
    return torch.zeros(1 << 20, dtype=torch.uint8)

root = Path(sys.argv[1])
with get_torch_profiler(["cpu", "memory", "stack"], str(root), "actor_update", "actor", rank=3, profile_step=5):
    with torch.profiler.record_function("actor_update"):
        torch.nn.Linear(8, 8)(torch.ones(4, 8)).sum().backward()
        kept = allocate()

dumps = root / "step_5" / "actor_update" / "rank3" / "dump_tensor_data"
dumps.mkdir(parents=True)
for call, tensor in enumerate([torch.tensor([5, 1, 3]), torch.tensor([9, 7, 0, 2, 0, 4], dtype=torch.int32)[1::2]]):
    torch.save(tensor, dumps / f"NPU.npu_grouped_matmul.{call}.forward.kwargs.group_list.pt")
"""


@pytest.mark.trainer
def test_what_torch_writes_under_verl_loads(tmp_path):
    python = interpreter("RL_VERL_PYTHON")
    began = time.time_ns()
    subprocess.run([python, "-c", WRITE_WITH_TORCH, tmp_path], check=True)

    (capture,) = analyse_timeline(tmp_path).captures
    assert (capture.role, capture.rank, capture.step) == ("actor_update", 3, 5)
    assert [total.name for total in capture.stage_totals] == ["actor_update"]
    assert began < capture.stages[0].start_ns < capture.stages[0].end_ns < time.time_ns()

    (device,) = analyse_memory(tmp_path).devices
    largest = device.blocks[0]
    assert (largest.operator, largest.bytes, largest.released_ns) == ("aten::zeros", 1 << 20, None)
    assert any(frame.endswith("allocate") for frame in device.stacks[largest.stack])

    assert analyse_experts(tmp_path).heatmaps[0].tokens == [[5, 1, 3], [7, 2, 4]]


@pytest.fixture
def samples():
    return Path(os.environ.get("RL_SAMPLES") or pytest.skip("RL_SAMPLES names no folder of samples"))


@pytest.mark.parametrize("folder", ["torch", "mstx", "nvtx", "memory", "gmm"])
def test_every_sample_loads(samples, folder):
    result = check_profiles(samples / folder)
    assert result.skipped == []
    assert all(file.format for file in result.files)


@pytest.mark.parametrize("rank", [0, 1])
def test_ascend_text_equals_the_vendors_summary(samples, rank):
    capture = samples / f"mstx/full_text_level1/rank{rank}_ascend_pt"
    (row,) = csv.DictReader((capture / "ASCEND_PROFILER_OUTPUT/step_trace_time.csv").read_text().splitlines())
    expected = [float(row[column]) for column in ("Computing", "Communication(Not Overlapped)", "Free")]
    assert parts(analyse_timeline(capture).captures[0]) == pytest.approx(expected, abs=0.001)


def test_the_ascend_database_equals_the_vendors_summary(samples):
    output = samples / "mstx/full_db_level1/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT"
    with closing(sqlite3.connect(f"file:{output}/analysis.db?immutable=1", uri=True)) as vendor:
        expected = vendor.execute("SELECT computing, communication_not_overlapped, free FROM StepTraceTime").fetchone()
    assert parts(analyse_timeline(output).captures[0]) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("kineto_two_ranks", [(210320, 337336, 675191), (271973, 308077, 651136)]),
        ("kineto_single/ns_resolution_trace", [(468153.602, 4300.839, 7574.786)]),
    ],
)
def test_kineto_equals_holistic_trace_analysis(samples, folder, expected):
    """The figures are HTA 0.5.0's, with the settings in docs/profiles.md."""
    found = [parts(capture) for capture in analyse_timeline(samples / "torch" / folder).captures]
    assert found == [pytest.approx(figures, abs=0.05) for figures in expected]
