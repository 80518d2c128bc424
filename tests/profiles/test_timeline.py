import msgspec
import pytest

from benchmarks.profile_traces import write_ascend, write_torch
from rlmonitor.profiles.batch import Runner
from rlmonitor.profiles.results import Timeline
from rlmonitor.profiles.sources import Selection
from rlmonitor.profiles.timeline import analyse_timeline
from tests.profiles.files import BASE_NS, WORK, parts, span, stage, torch_trace


def flat(role, rank, step=1):
    return f"actor_{role}_step{step}_rank{rank}-of-4_pid1_20260101000000000.json.gz"


def test_the_breakdown_of_a_torch_trace(tmp_path):
    torch_trace(tmp_path / "t.json", [*WORK, stage("update", 0, 300), stage("inner", 90, 110), stage("nccl:x", 0, 9)])
    result = analyse_timeline(tmp_path)
    (capture,) = result.captures
    assert parts(capture) == (150, 50, 100)
    assert (capture.device_us, capture.copy_us, capture.overlapped_us) == (300, 20, 30)
    assert [(s.name, s.depth, s.start_ns - BASE_NS, *parts(s)) for s in capture.stages] == [
        ("update", 0, 0, 150, 50, 100),
        ("inner", 1, 90_000, 10, 50, 50),
    ]
    assert [(k.name, k.count, k.total_us) for k in capture.kernels] == [
        ("gemm", 2, 150),
        ("ncclDevKernel_AllReduce", 1, 60),
    ]
    assert sum(capture.track.compute) / len(capture.track.compute) == pytest.approx(50, abs=0.1)
    assert msgspec.json.decode(msgspec.json.encode(result), type=Timeline) == result


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("actor_update/prof_rank-3_031847.json.gz", ("actor_update", 3, None)),
        ("step_7/e2e/actor_prof_rank-3.json.gz", ("e2e", 3, 7)),
        (
            "p/actor-rollout-ref_actor-update_step5_rank2-of-8_tp0-dp1_pid9_20260101_mb0-1.json.gz",
            ("actor_update", 2, 5),
        ),
        ("p/actor_train_rank2_pid9_20260101_part1.json.gz", ("train", 2, None)),
        ("p/train_step5_rank2_pid9_20260101.json.gz", ("train", 2, 5)),
        ("p/step5_rank2_pid9_20260101.json.gz", ("p", 2, 5)),
        ("agent_loop_rollout_replica_1/host_4.17717.pt.trace.json.gz", ("agent_loop_rollout_replica_1", 6, None)),
    ],
)
def test_role_rank_and_step_come_from_the_name_first(tmp_path, name, expected):
    for path in torch_trace(tmp_path / name, rank=6), tmp_path:
        (capture,) = analyse_timeline(path).captures
        assert (capture.role, capture.rank, capture.step) == expected


def test_workers_that_share_a_role_are_not_merged(tmp_path):
    for prefix in "actor", "critic":
        torch_trace(tmp_path / f"{prefix}_train_step1_rank0_pid1_2026.json.gz")
    assert [capture.role for capture in analyse_timeline(tmp_path).captures] == ["actor_train", "critic_train"]


def test_filters_use_names_and_content(tmp_path):
    for step, role, rank in (1, "actor-update", 0), (1, "actor-update", 1), (2, "actor-update", 1), (1, "ref", 1):
        torch_trace(tmp_path / flat(role, rank, step))
    torch_trace(tmp_path / "replica_1" / "a.pt.trace.json", rank=1)
    torch_trace(tmp_path / "replica_10" / "a.pt.trace.json", rank=0)

    def chosen(**filters):
        return {(c.role, c.rank, c.step) for c in analyse_timeline(tmp_path, Selection(**filters)).captures}

    assert chosen(roles=("actor",), ranks={1}, steps={2}) == {("actor_update", 1, 2)}
    assert chosen(roles=("replica-1",)) == {("replica_1", 1, None)}
    assert chosen(ranks={0}) == {("actor_update", 0, 1), ("replica_10", 0, None)}


def test_each_device_of_a_process_is_a_capture(tmp_path):
    torch_trace(tmp_path / "t.json", [*WORK, span("kernel", "gemm", 0, 7, pid=1)])
    found = {capture.device: parts(capture) for capture in analyse_timeline(tmp_path).captures}
    assert found == {"GPU 0": (150, 50, 100), "GPU 1": (7, 0, 0)}


def test_a_trace_of_the_host_alone_has_a_stage_and_no_device_time(tmp_path):
    result = analyse_timeline(torch_trace(tmp_path / "ref" / "t.json", [span("cpu_op", "aten::mm", 5, 40)]))
    (capture,) = result.captures
    assert (parts(capture), capture.track) == ((0, 0, 0), None)
    assert [(s.name, s.end_ns - s.start_ns) for s in capture.stages] == [("ref", 40_000)]
    assert "no device activity" in result.notes[0]


def collective_step(compute, wait=0, late=0):
    """Every rank ends at 1000, as the all-reduce absorbs the difference."""
    done = late + wait + compute
    kernels = [span("kernel", "gemm", late + wait, compute), span("kernel", "ncclKernel_Sum", done, 1000 - done)]
    return [stage("update", late, 1000 - late), *kernels]


@pytest.mark.parametrize(
    ("slow", "cause"), [({"compute": 800}, "compute"), ({"wait": 300}, "idle"), ({"late": 300}, "late start")]
)
def test_the_straggler_is_the_rank_that_the_others_wait_for(tmp_path, slow, cause):
    for rank in range(4):
        torch_trace(tmp_path / flat("train", rank), collective_step(**{"compute": 500, **(slow if rank == 2 else {})}))
    (straggler,) = analyse_timeline(tmp_path).stragglers
    assert (straggler.rank, straggler.stage, straggler.behind_us, straggler.cause) == (2, "update", 300, cause)


def test_even_ranks_have_no_straggler_even_if_their_clocks_disagree(tmp_path):
    for rank in range(4):
        torch_trace(tmp_path / flat("train", rank), collective_step(500 + rank), base=BASE_NS + rank * 10**9)
    assert analyse_timeline(tmp_path).stragglers == []


def test_a_gap_is_when_no_rank_is_in_a_stage(tmp_path):
    torch_trace(tmp_path / flat("ref", 0), [stage("ref", 0, 100)])
    torch_trace(tmp_path / flat("ref", 1), [stage("ref", 0, 150)])
    torch_trace(tmp_path / flat("update", 0), [stage("update", 0, 100)], base=BASE_NS + 400_000)
    torch_trace(tmp_path / flat("ref", 0, step=9), [stage("ref", 9000, 100)])
    (gap,) = analyse_timeline(tmp_path).gaps
    assert (gap.before, gap.after, gap.start_ns - BASE_NS, gap.end_ns - BASE_NS) == ("ref", "update", 150_000, 400_000)


def test_the_result_stays_small_when_the_trace_has_many_ranges(tmp_path):
    events = [event for n in range(5000) for event in (stage("decode", 10 * n, 8), span("kernel", f"k{n}", 10 * n, 5))]
    result = analyse_timeline(torch_trace(tmp_path / "rollout" / "t.json", events))
    (capture,) = result.captures
    assert [stage.name for stage in capture.stages if stage.depth == 0] == ["rollout"]
    assert len(capture.stages) - 1 + capture.stages_omitted == capture.stage_totals[0].count == 5000
    assert not result.gaps
    assert len(msgspec.json.encode(result)) < 100_000


@pytest.mark.parametrize("write", [write_torch, write_ascend])
def test_large_traces_on_two_processes_add_up_exactly(tmp_path, write):
    expected = [write(tmp_path, "update", rank, 10**9, 5 * 10**6) for rank in range(3)]
    progress = []
    result = analyse_timeline(tmp_path, runner=Runner(jobs=2, progress=lambda *counts: progress.append(counts)))
    assert [parts(capture) for capture in result.captures] == [
        (totals.compute_ns / 1000, totals.communication_ns / 1000, totals.idle_ns / 1000) for totals in expected
    ]
    assert (progress[0], progress[-1]) == ((0, 3), (3, 3))
