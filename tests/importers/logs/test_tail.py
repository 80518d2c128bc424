from contextlib import closing

import pytest

from rlmonitor.importers.logs import read_log
from rlmonitor.importers.logs.tail import LogTail
from tests.importers.logs import writers


def steps(first, last, reward=0.5):
    return [(step, {"reward": reward, "kl": float("nan")}) for step in range(first, last + 1)]


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def polled(tail):
    return [row.step for row in tail.poll()]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "train.log").write_bytes(writers.verl_console(steps(1, 2)))
    return tmp_path / "train.log"


@pytest.fixture
def tail(path):
    with closing(LogTail(path, read_log(path))) as tail:
        assert polled(tail) == [1, 2]
        yield tail


def test_half_a_line_waits_for_its_end(path, tail):
    append(path, b"step:3 - reward:0.")
    assert polled(tail) == []
    append(path, b"75\n")
    assert [row.values for row in tail.poll()] == [{"reward": 0.75}]


def test_rotation_loses_nothing(path, tail):
    append(path.rename(path.with_suffix(".1")), writers.verl_console(steps(3, 3)))
    assert polled(tail) == [3]
    append(path.with_suffix(".1"), writers.verl_console(steps(4, 4)))
    path.write_bytes(writers.verl_console(steps(5, 6)))
    assert polled(tail) == [4, 5, 6]


@pytest.mark.parametrize("last", [1, 5])
def test_a_file_written_anew_is_read_from_its_start(path, tail, last):
    path.write_bytes(writers.verl_console(steps(1, last, reward=0.25)))
    assert polled(tail) == list(range(1, last + 1))


def test_a_longer_copy_gives_only_its_new_rows(path, tail):
    path.with_suffix(".new").write_bytes(writers.verl_console(steps(1, 3)))
    path.with_suffix(".new").replace(path)
    assert polled(tail) == [3]


def test_the_trainers_last_words_end_the_log_until_more_comes(path, tail):
    assert tail.exit_code is None
    append(path, b'"Final validation metrics: None"\n')
    assert (polled(tail), tail.exit_code) == ([], 0)
    append(path, writers.verl_console(steps(3, 3)))
    assert (polled(tail), tail.exit_code) == ([3], None)


def test_each_checkpoint_adds_its_new_steps(tmp_path):
    def save(last, length=None):
        (tmp_path / f"checkpoint-{last}").mkdir(exist_ok=True)
        (tmp_path / f"checkpoint-{last}/trainer_state.json").write_bytes(writers.trainer_state(steps(1, last))[:length])

    save(2)
    tail = LogTail(tmp_path, read_log(tmp_path))
    assert polled(tail) == [1, 2]
    save(4, length=80)
    assert polled(tail) == []
    save(4)
    assert polled(tail) == [3, 4]


def test_a_new_event_file_joins_in(tmp_path):
    (tmp_path / "events.out.tfevents.1").write_bytes(writers.tensorboard(steps(1, 2)))
    with closing(LogTail(tmp_path, read_log(tmp_path))) as tail:
        assert polled(tail) == [1, 2]
        (tmp_path / "events.out.tfevents.2").write_bytes(writers.tensorboard(steps(3, 3)))
        assert polled(tail) == [3]


@pytest.mark.parametrize("write", [writers.trl_console, writers.tensorboard])
def test_an_evaluation_after_training_does_not_undo_its_end(tmp_path, write):
    rows, path = steps(1, 3), tmp_path / "log"
    path.write_bytes(write(rows))
    with closing(LogTail(path, read_log(path))) as tail:
        for added, exit_code in [
            ((3, {"train_runtime": 9.0}), 0),
            ((3, {"eval_runtime": 1.0, "eval_reward": 0.5}), 0),
            ((3, {"test_runtime": 1.0, "test_reward": 0.5}), 0),
            ((4, {"reward": 0.5}), None),
        ]:
            append(path, write([*rows, added])[len(write(rows)) :])
            tail.poll()
            assert tail.exit_code == exit_code, added
