import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.profiles.memory import CURVE_SLICES, analyse_memory, thin
from rlmonitor.profiles.recordings import Samples
from rlmonitor.profiles.spans import ints
from rlmonitor.schema.errors import BadInput
from tests.profiles.files import (
    BASE_NS,
    BASE_US,
    ascend_folder,
    ascend_span,
    memory_event,
    span,
    torch_trace,
    trace_view,
    write,
)

MB = 2**20
HEADER = "Name,Size(KB),Allocation Time(us),Release Time(us),Device Type"


def at(us):
    return f"{BASE_US + us}.250\t"


BLOCKS = f"""{HEADER}
aten::mm,1024.0,{at(10)},,NPU:0
aten::add,2048.0,"{at(20)}","{at(30)}",NPU:0
aten::mm,512.0,{at(25)},{at(40)},NPU:0
"""
RECORD = f"""Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Device Type
APP,{at(0)},,99,NPU:0
PTA,{at(10)},11,20,NPU:0
PTA+GE,{at(10)},11,20,NPU:0
PTA+GE,{at(25)},13.5,24,NPU:0
PTA+GE,{at(40)},11,24,NPU:0
"""


def memory(folder, sheet, **options):
    write(folder / "operator_memory.csv", sheet)
    (device,) = analyse_memory(folder, **options).devices
    return device


def test_the_peak_its_blocks_and_their_stacks(tmp_path):
    folder = ascend_folder(tmp_path, rank=2)
    write(folder / "memory_record.csv", RECORD)
    calls = {24: "b.py(2): g;\r\nmain.py(1): f", 9: "a.py(1): f", 26: "too late"}
    trace_view(
        folder, [ascend_span(1, "aten::mm", t, 1, cat="cpu_op", args={"Call stack": s}) for t, s in calls.items()]
    )
    device = memory(folder, BLOCKS)
    assert (device.rank, device.peak_ns - BASE_NS) == (2, 25_250)
    assert (device.peak_allocated_bytes, device.peak_reserved_bytes, device.untracked_bytes) == (
        13.5 * MB,
        24 * MB,
        10 * MB,
    )
    assert [(o.operator, o.blocks, o.bytes) for o in device.at_peak] == [
        ("aten::add", 1, 2 * MB),
        ("aten::mm", 2, 1.5 * MB),
    ]
    stacks = [None if block.stack is None else device.stacks[block.stack] for block in device.blocks]
    assert stacks == [None, ["a.py(1): f"], ["b.py(2): g", "main.py(1): f"]]


def test_a_block_that_is_never_released_stays_on_the_curve(tmp_path):
    device = memory(tmp_path, BLOCKS)
    assert [count / MB for count in device.allocated.bytes] == [1, 3, 3.5, 1.5, 1]
    assert (device.unreleased_blocks, device.unreleased_bytes, device.blocks[1].released_ns) == (1, MB, None)


def test_a_negative_size_releases_its_block_or_an_older_one(tmp_path):
    rows = [f"a,1,{at(1)},,", f"b,-4,{at(2)},,", f"a,-1,{at(3)},,", f"c,2,,{at(4)},"]
    device = memory(tmp_path, "\n".join([HEADER, *rows]))
    assert [count // 1024 for count in device.allocated.bytes] == [7, 3, 2, 0]
    assert [block.allocated_ns is None for block in device.blocks] == [True, True, False]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace("\t", "").replace(",", "\t"),
        lambda text: "Memory of rank 0\n\n" + text.replace("\n", "\n,,,,\n"),
        lambda text: text.replace(HEADER, HEADER.upper().replace("(", " (")),
    ],
)
def test_a_sheet_saved_again_reads_the_same(tmp_path, resave):
    assert memory(tmp_path, resave(BLOCKS)) == memory(tmp_path, BLOCKS)


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        (BLOCKS[:-20], "truncated"),
        (BLOCKS.replace(at(10), "1.78E+15"), "all its microseconds"),
        (BLOCKS.replace("512.0", "large"), "Size"),
        ("a,b\n1,2\n", "no header"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(tmp_path, blocks, cause):
    with pytest.raises(BadInput, match=cause):
        memory(tmp_path, blocks)


def test_a_damaged_record_or_trace_costs_only_what_it_held(tmp_path):
    write(tmp_path / "operator_memory.csv", BLOCKS)
    write(tmp_path / "memory_record.csv", RECORD[:-15])
    write(tmp_path / "trace_view.json", '[{"ph": "X"')
    result = analyse_memory(tmp_path)
    assert result.devices[0].peak_allocated_bytes == 3.5 * MB
    assert [file.path for file in result.skipped] == ["memory_record.csv", "trace_view.json"]


def test_torch_blocks_are_paired_by_address_and_named_by_the_operator_called(tmp_path):
    events = [
        memory_event(5, 0xA, -50, 1000),
        memory_event(12, 0xA, 100, 1100),
        memory_event(20, 0xA, -100, 1000),
        memory_event(33, 0xA, 300, 1300),
        memory_event(34, 0xA, 7, 7, device=1),
        span("cpu_op", "aten::linear", 10, 5),
        span("cpu_op", "aten::empty", 11, 2),
        span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 30, 9),
        span("cpu_op", "aten::mm", 32, 3),
        span("cpu_op", "aten::elsewhere", 0, 99, tid=8),
        span("python_function", "main.py(1): main", 0, 25),
        span("python_function", "model.py(9): forward", 9, 9),
    ]
    first, second = analyse_memory(torch_trace(tmp_path / "t.json", events)).devices
    assert [(b.operator, b.bytes, b.allocated_ns, b.released_ns) for b in first.blocks] == [
        ("aten::mm", 300, BASE_NS + 33_000, None),
        ("aten::linear", 100, BASE_NS + 12_000, BASE_NS + 20_000),
        ("(no operator)", 50, None, BASE_NS + 5000),
    ]
    assert first.stacks == [["model.py(9): forward", "main.py(1): main"]]
    assert (first.peak_allocated_bytes, first.untracked_bytes, second.device) == (1300, 1000, "GPU 1")


def test_blocks_are_limited_but_those_at_the_peak_keep_their_place(tmp_path):
    rows = [f"passing,9,{at(n)},{at(n + 1)}," for n in range(5)] + [f"kept,1,{at(9)},," for _ in range(20)]
    sheet = "\n".join([HEADER, *rows])
    device = memory(tmp_path, sheet, blocks=4)
    assert ([block.operator for block in device.blocks], device.blocks_omitted) == (["passing"] * 2 + ["kept"] * 2, 21)
    assert len(memory(tmp_path, sheet, blocks=0).blocks) == 25


@given(st.randoms(use_true_random=True), st.integers(1, 3000))
def test_a_thinned_curve_keeps_its_ends_and_extremes(random, count):
    time, values = sorted(random.choices(range(10**6), k=count)), random.choices(range(10**9), k=count)
    curve = thin(Samples(ints(time), ints(values)))
    assert len(curve.bytes) <= 3 * CURVE_SLICES + 1
    assert {values[0], values[-1], min(values), max(values)} <= set(curve.bytes)
