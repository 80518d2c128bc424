import os
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.hardware.ascend import parse_table, probe_ascend
from rlmonitor.hardware.cgroup import limited_memory
from rlmonitor.hardware.host import probe_host
from rlmonitor.hardware.probe import Context, Found, ProbeThread, hidden_by
from rlmonitor.schema.hardware import DEVICE_QUANTITIES
from rlmonitor.schema.limits import MIB
from tests.hardware.fakes import GIB, npu_table
from tests.support.waiting import wait_until

ALONE = Context(ranked=False, hurry=lambda: None)
FIRST = "0 910B3|OK|93.5 41 0 / 0|0|0000:C1:00.0|87 0 / 0 20701/ 65536"
SECOND = "1 910B3|Warning|NA 44 0 / 0|0|NA|0 0 / 0 3000 / 65536"
PROCESSES = "| 0   0 | 4242 | python | 17400 |\n| 1   0 | 4243 | a|b | 9 |\n| No running processes found in NPU 2 |\n"


def by_name(devices):
    return {each.device: each.values for each in devices}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_npu_table_gives_hbm_and_leaves_out_what_is_missing(line_end):
    chips = by_name(parse_table((npu_table(FIRST, SECOND) + PROCESSES).replace("\n", line_end)))
    assert list(chips) == ["0", "1"]
    assert chips["0"] == {
        "up": 1,
        "healthy": 1,
        "power_watts": 93.5,
        "temperature_celsius": 41,
        "utilization_ratio": 0.87,
        "memory_used_bytes": 20701 * MIB,
        "memory_total_bytes": 65536 * MIB,
    }
    assert chips["1"]["healthy"] == 0
    assert "power_watts" not in chips["1"]


def test_chips_of_one_card_are_told_apart():
    chips = ["3 Ascend 910|OK|160 37|0 6|NA|5 9 / 100", "3 Ascend 910|OK|- 38|1 7|NA|6 8 / 100"]
    assert list(by_name(parse_table(npu_table(*chips, second_id="Phy-ID")))) == ["6", "7"]
    found = by_name(parse_table(npu_table(*chips, second_id="Device")))
    assert (found["3"]["memory_used_bytes"], found["3.1"]["temperature_celsius"]) == (9 * MIB, 38)


@given(st.integers(0, 900), st.integers(0, 20), st.text("0123456789 |/-.NAe\n²", max_size=12))
def test_a_damaged_table_gives_only_known_quantities(start, length, noise):
    table = npu_table(FIRST, SECOND)
    for chip in parse_table(table[:start] + noise + table[start + length :]):
        assert chip.values.keys() <= DEVICE_QUANTITIES.keys()


@pytest.mark.skipif("RL_SAMPLES" not in os.environ, reason="needs RL_SAMPLES")
def test_every_chip_of_the_public_samples_is_read():
    paths = sorted(Path(os.environ["RL_SAMPLES"], "npu-smi").glob("*.txt"))
    chips = [parse_table(path.read_text()) for path in paths]
    assert [len(by_name(each)) for each in chips] == [1, 1, 4, 8, 0, 8, 2, 4, 0]
    for chip in (chip for each in chips for chip in each):
        assert 0 <= chip.values["memory_used_bytes"] < chip.values["memory_total_bytes"]
        assert 30 < chip.values["temperature_celsius"] < 70


def test_an_npu_is_lost_only_if_the_tool_still_lists_others(accelerators, monkeypatch):
    monkeypatch.setenv("PATH", accelerators.environment["PATH"])
    monkeypatch.setattr("rlmonitor.hardware.ascend._MOST_SKIPPED", 0)
    accelerators.set_npu_smi(npu_table(FIRST, SECOND))
    probe = probe_ascend(ALONE)
    assert len(next(probe).devices) == 2
    accelerators.set_npu_smi("the device is used. ret is -8020")
    assert next(probe).devices == []
    accelerators.set_npu_smi(npu_table(SECOND))
    assert {name: values["up"] for name, values in by_name(next(probe).devices).items()} == {"0": 0, "1": 1}


@pytest.mark.parametrize(
    ("mask", "ranked", "hidden"),
    [
        ("", False, [False, False, False]),
        ("0, 2", True, [False, True, False]),
        ("1", False, [True, False, True]),
        ("1", True, [False, False, False]),
        ("GPU-b", False, [True, False, True]),
        ("MIG-77", False, [False, False, False]),
    ],
)
def test_which_devices_are_anothers(mask, ranked, hidden):
    names = [("0", "GPU-a1"), ("1", "GPU-b2"), ("2", "GPU-c3")]
    assert hidden_by(mask, names, Context(ranked, lambda: None)) == hidden


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


def test_the_limit_of_an_outer_cgroup_counts_and_the_page_cache_does_not(tmp_path):
    job = "sys/fs/cgroup/job"
    files = {f"{job}/step/memory.max": "max", f"{job}/memory.max": 8 * GIB, f"{job}/memory.current": 7 * GIB}
    statistics = f"shmem {GIB}\nactive_file {GIB}\ninactive_file {2 * GIB}"
    write_files(tmp_path, {"proc/self/cgroup": "0::/job/step", f"{job}/memory.stat": statistics, **files})
    assert limited_memory(64 * GIB, tmp_path) == (4 * GIB, 8 * GIB)
    assert limited_memory(6 * GIB, tmp_path) is None


def test_a_container_under_cgroup_v1_sees_its_group_as_the_root(tmp_path):
    assert limited_memory(64 * GIB, tmp_path) is None
    files = {"limit_in_bytes": 2 * GIB, "usage_in_bytes": GIB + 5, "stat": "total_inactive_file 5"}
    write_files(tmp_path, {f"sys/fs/cgroup/memory/memory.{name}": value for name, value in files.items()})
    write_files(tmp_path, {"proc/self/cgroup": "3:cpu,cpuacct:/docker/1\n2:memory:/docker/1"})
    assert limited_memory(64 * GIB, tmp_path) == (GIB, 2 * GIB)


def test_cpu_use_needs_two_readings():
    probe = probe_host(ALONE)
    first = next(probe).host
    assert "cpu_utilization_ratio" not in first
    assert 0 < first["memory_used_bytes"] < first["memory_total_bytes"]
    assert (
        0
        <= wait_until(lambda: "cpu_utilization_ratio" in (host := next(probe).host) and host)["cpu_utilization_ratio"]
        <= 1
    )


def test_a_probe_that_hangs_or_fails_comes_back():
    released, starts = threading.Event(), []

    def probe(_):
        starts.append(1)
        released.wait()
        yield Found({"start": len(starts)})
        raise OSError

    def ask(seconds):
        thread.ask()
        return thread.answer(seconds).host

    thread = ProbeThread(probe, ALONE)
    assert ask(0.01) == ask(3600) == {}
    released.set()
    assert wait_until(lambda: ask(60)) == {"start": 1}
    assert wait_until(lambda: ask(60)) == {"start": 2}
    thread.stop()


def test_a_probe_that_cannot_start_is_tried_once_a_reading():
    starts = []
    thread = ProbeThread(lambda _: starts.append(1) or 1 / 0, ALONE)
    for _ in range(3):
        thread.ask()
        assert thread.answer(60) == Found()
    thread.stop()
    assert len(starts) == 3
