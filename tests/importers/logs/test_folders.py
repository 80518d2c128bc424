import pytest

from rlmonitor.importers.logs import read_log
from rlmonitor.schema.errors import BadInput, NotFound
from tests.importers.logs import writers


def steps(first, last):
    return [(step, {"reward": step / 8}) for step in range(first, last + 1)]


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def last_step(folder):
    return read_log(folder).rows[-1].step


def test_a_wandb_folder_gives_its_run_file(tmp_path):
    files = {
        "run-1/run-a.wandb": writers.wandb(steps(1, 5)),
        "run-1/files/output.log": writers.verl_console(steps(1, 3)),
    }
    fill(tmp_path, files)
    (tmp_path / "latest-run").symlink_to("run-1")
    assert last_step(tmp_path / "run-1") == last_step(tmp_path) == 5


def test_a_tensorboard_folder_joins_its_files_in_order(tmp_path):
    files = {
        "events.out.tfevents.1750000900.a.1.0": writers.tensorboard(steps(3, 4)),
        "events.out.tfevents.1750000000.b.9.0": writers.tensorboard(steps(1, 2)),
        "events.out.tfevents.1750000500.b.9.0": writers.tensorboard([]),
    }
    assert [row.step for row in read_log(fill(tmp_path, files)).rows] == [1, 2, 3, 4]


def test_a_trl_folder_gives_its_fullest_record(tmp_path):
    fill(tmp_path, {f"checkpoint-{last}/trainer_state.json": writers.trainer_state(steps(1, last)) for last in (9, 10)})
    assert last_step(tmp_path) == 10
    fill(tmp_path, {"runs/Jan02_host/events.out.tfevents.1750000000.host": writers.tensorboard(steps(1, 12))})
    assert last_step(tmp_path) == 12


def test_any_other_folder_must_hold_one_log(tmp_path):
    with pytest.raises(BadInput, match="no training log"):
        read_log(tmp_path)
    fill(tmp_path, {"notes.txt": b"hello\n", "metrics.jsonl": writers.json_lines(steps(1, 3))})
    assert last_step(tmp_path) == 3
    fill(tmp_path, {"second/metrics.csv": writers.csv_table(steps(1, 4))})
    with pytest.raises(BadInput, match=r"more than one log.*metrics\.jsonl.*metrics\.csv"):
        read_log(tmp_path)
    with pytest.raises(NotFound, match="no such file"):
        read_log(tmp_path / "absent")
