import csv
import gzip
import json
import math
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.importers.logs import read_log
from rlmonitor.importers.logs.reading import recognise
from rlmonitor.schema.errors import BadInput
from tests.importers.logs import writers

APPENDED = [
    writers.verl_console,
    writers.verl_file,
    writers.json_lines,
    writers.csv_table,
    writers.trl_console,
    writers.tensorboard,
    writers.wandb,
]
WRITERS = [*APPENDED, writers.trainer_state]
ROWS = [(step, {"reward": step / 8, "loss": -0.25, "critic/lr(1e-4)": 2.0}) for step in range(1, 7)]


@pytest.fixture
def read(tmp_path):
    def read(content, reward_key=None):
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_log(tmp_path / "log", reward_key)

    return read


def pairs(log):
    return [(row.step, row.values) for row in log.rows]


def scalars(rows):
    return [(row.step, key, repr(value)) for row in rows for key, value in row.values.items() if key != "epoch"]


@pytest.mark.parametrize("write", WRITERS)
@given(st.lists(st.tuples(st.floats(width=32), st.floats(width=32)), min_size=1, max_size=5))
def test_every_format_keeps_every_value(write, numbers):
    rows = [(step, {"reward": a, "actor/lr(1e-4)@2": b}) for step, (a, b) in enumerate(numbers, 1)]
    read = recognise(Path("log"), write(rows), None, final=True).rows
    assert scalars(read) == [(step, key, repr(value)) for step, values in rows for key, value in values.items()]


@pytest.mark.parametrize("write", APPENDED)
@given(st.data())
def test_reading_in_pieces_equals_reading_at_once(write, data):
    content = write(ROWS)
    cuts = sorted(data.draw(st.lists(st.integers(len(write(ROWS[:1])), len(content)), min_size=1, max_size=6)))
    parser, rows, used = recognise(Path("log"), content[: cuts[0]], None, final=False)
    for cut in [*cuts[1:], len(content)]:
        more, consumed = parser.parse(content[used:cut], final=False)
        rows, used = rows + more, used + consumed
    assert scalars(rows) == scalars(recognise(Path("log"), content, None, final=True).rows)


@pytest.mark.parametrize("write", WRITERS)
@given(
    st.integers(0, 2000), st.integers(0, 40), st.binary(max_size=8) | st.sampled_from([b"nan", b"1e999", b'"', b"{"])
)
def test_damage_gives_rows_or_our_own_error(write, start, length, junk):
    content = write(ROWS)
    start %= len(content)
    try:
        opening = recognise(Path("log"), content[:start] + junk + content[start + length :], None, final=True)
    except BadInput as error:
        assert str(error).startswith("log: ")
    else:
        rows = opening.rows if opening else []
        assert all(type(row.step) is int and {type(each) for each in row.values.values()} == {float} for row in rows)


@pytest.mark.parametrize("write", WRITERS)
def test_gzip(read, write):
    assert read(gzip.compress(write(ROWS))).rows == read(write(ROWS)).rows
    with pytest.raises(BadInput, match="gzip data is damaged or cut short"):
        read(gzip.compress(write(ROWS))[:-12])


def test_verl_console_among_other_output(read):
    log = read(
        '{\n  "a configuration": 1\n}\n'
        "'total_training_step:30 - x:1'\n"
        "Progress: 5%|▌ | 5/100 [00:44<11:51]\r\x1b[36m(Runner pid=1)\x1b[0mstep:0 - val-core/a:b/mean@1:0.5\x1b[0m\r\n"
        "step:1 - reward:np.float32(0.25) - on:True - m:joint - t:tensor(2., device='cuda:0') - kl:1e-3Progress: 6%\n"
        "timing_s/step:12 - wrapped:1\n"
        "step:2 - reward:-1.5 - timing_s/step:12 - lr(1e-4):0.1 [repeated 2x across cluster]\n"
    )
    assert pairs(log) == [
        (0, {"val-core/a:b/mean@1": 0.5}),
        (1, {"reward": 0.25, "on": 1.0, "t": 2.0, "kl": 0.001}),
        (2, {"reward": -1.5, "timing_s/step": 12, "lr(1e-4)": 0.1}),
    ]


@pytest.mark.parametrize("before", ["", "first line\n"])
@pytest.mark.parametrize(("end", "kept"), [("0.12", False), ("np.float64(0.12", False), ("np.float64(0.12)", True)])
def test_a_number_cut_by_wandb_is_not_a_value(read, before, end, kept):
    line = f"step:1 - reward:1 - PAD:2 - last:{end}"
    line = line.replace("PAD", "p" * (4096 - len(line) + 3))
    assert ("last" in read(f"{before}{line}\n").rows[0].values) == kept


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("step:1 - reward:0.75 - kl:1\nstep:2 - reward:0.", [1]),
        ("step:1 - kl:1 - reward:0.75\nstep:2 - kl:1 - reward:0.5", [1, 2]),
        ("step,reward,kl\n1,0.75,1\n2,0.", [1]),
        ("step,reward,kl\n1,0.75,1\n2,0.5,1", [1, 2]),
        ('{"step": 1, "reward": 0.75}\n{"step": 2, "reward": 0.', [1]),
    ],
)
def test_a_last_line_with_no_line_end_counts_unless_half_written(read, text, steps):
    assert list(read(text).series("reward")) == steps


def test_trl_console_counts_training_rows_from_one(read):
    log = read(
        "{'learning_rate': 1e-06, 'num_train_epochs': 1}\n"
        "{'loss': '0.5', 'grad_norm': 'inf', 'reward': '0.25', 'note': 'a, b', 'epoch': '0.1'}\n"
        "{'reward': 1.0, 'answer': __import__('os').abort()}\n"
        "{'eval_loss': 0.1, 'eval_reward': 0.5, 'epoch': 0.1}\n"
        "{'loss': 0.25, 'grad_norm': None, 'reward': np.float64(0.5), 'epoch': 0.2}\n"
        "{'train_runtime': 12.5, 'reward': 0.75, 'epoch': 0.2}\n"
    )
    assert log.series("reward") == {1: 0.25, 2: 0.5}
    assert log.series("eval_reward") == {1: 0.5}
    assert log.series("grad_norm") == {1: math.inf}


def test_trl_console_goes_back_with_its_epoch(read):
    log = read(writers.trl_console(ROWS + ROWS[2:] + ROWS[:1]))
    assert [row.step for row in log.rows] == [1, 2, 3, 4, 5, 6, 3, 4, 5, 6, 1]


def test_null_is_nan_only_in_verls_file(read):
    assert math.isnan(read('{"step": 1, "data": {"reward": 1, "kl": null}}').rows[0].values["kl"])
    assert pairs(read('{"step": 1, "reward": 1, "kl": null}')) == [(1, {"reward": 1})]


def test_damaged_json_lines_are_reported(read, caplog):
    log = read('{"step": 1, "train": {"reward": 1}}\n{"step": 2, "tra\n{"step": 3, "train": {"reward": 2}}\n')
    assert log.series("train/reward") == {1: 1, 3: 2}
    assert "Left out 1 line" in caplog.text


@pytest.mark.parametrize("indent", [None, 2])
def test_a_bare_log_history(read, indent):
    history = [{"reward": 0.5, "step": 5}, {"eval_reward": 1, "step": 5}, {"reward": 0.75, "step": 10}]
    assert read(json.dumps(history, indent=indent)).series("reward") == {5: 0.5, 10: 0.75}
    assert read(json.dumps({"log_history": history}, indent=indent)).series("reward") == {5: 0.5, 10: 0.75}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffStep;Reward\r\n10;-0,5\r\n;\r\n20;0,25\r\n",
        "My run, exported\n\nstep\treward\n(count)\t(points)\n10\t\N{MINUS SIGN}0.5\n20\t0.25\nTotal\t-0.25\n",
        ',global_step,note,avg_reward\n0,10,"two\nlines, here",-0.5\n1,20,,0.25\n',
        "step, reward\n10, -0.5\nstep,kl,reward\n20.0,3,0.25\n",
        "step,tag,value\n10,reward,-0.5\n10,kl,3\n20,reward,0.25\n",
        '"Step","a run - train/reward","a run - train/reward__MIN"\n"10","-0.5","-0.5"\n"20","0.25","0.25"\n',
        "_step,train/global_step,train/reward,time\n0,,,3\n1,10,-0.5,\n2,,,3\n3,20,0.25,\n",
    ],
)
def test_tables_as_people_save_them(read, text):
    log = read(text)
    assert log.series(log.reward_key) == {10: -0.5, 20: 0.25}


def test_a_table_with_no_step_counts_its_rows(read):
    assert read("steps,reward\n3.5,0.5\n2.5,0.75\n").series("reward") == {1: 0.5, 2: 0.75}


def test_times_are_kept_and_durations_are_not_times(read):
    assert read("step,reward,timestamp\n1,1,1750000000000\n").rows[0].time_ns == 1_750_000_000 * 10**9
    assert pairs(read("step,reward,time\n1,1,12\n")) == [(1, {"reward": 1, "time": 12})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a training log"),
        ("Dear reader,\nnothing here.\n", "not a training log"),
        ('{"step": 1, "input": "1+1", "output": "2", "reward": 1}\n', "not a training log"),
        ("step,loss,judge_score\n1,2,3\n", "no reward.*--reward-key.*Likely keys: 'judge_score'$"),
        ("step,reward_total,episode_reward\n1,2,3\n", "Likely keys: 'reward_total', 'episode_reward'"),
        ("step:1 - loss:2\n", "verl console.*Its keys: 'loss'"),
        ('step,reward\n1,0.5\n2,"1,024"\n', "'1,024' in column 'reward' is not a plain number"),
        ('{\n "log_history": [\n {"reward": 1', "not valid JSON.*line 3"),
        ('{\n "model": "x"\n}', "no `log_history`"),
    ],
)
def test_errors_name_their_cause(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


def test_a_named_reward_key(read):
    assert read("step,reward,judge\n1,2,3\n", "judge").reward_key == "judge"
    with pytest.raises(BadInput, match=r"no reward key 'jugde'.*'judge'"):
        read("step,reward,judge\n1,2,3\n", "jugde")


def test_events_from_tensorboards_own_writer(tmp_path):
    from tensorboard.summary import Writer

    writer = Writer(str(tmp_path / "events"))
    for step in (5, 10):
        writer.add_scalar("train/reward", step / 4, step)
    writer.close()
    log = read_log(tmp_path / "events")
    assert log.series("train/reward") == {5: 1.25, 10: 2.5}
    assert log.rows[0].time_ns > 0


def test_wandb_prefers_the_trainers_step_across_blocks(read):
    wide = {f"key{index}": 1.0 for index in range(3000)}
    calls = [{"profiling/generate": 2.0}, {"train/reward": 0.5, "train/global_step": 10, **wide}]
    calls += [{"table": {"_type": "table-file", "size": 3}}, {"train/reward": 0.75, "train/global_step": 20}]
    log = read(writers.wandb(list(enumerate(calls))))
    assert log.series("train/reward") == {10: 0.5, 20: 0.75}
    assert not log.series("table/size")


@pytest.mark.parametrize(
    ("write", "module"),
    [(writers.wandb, "wandb.proto.wandb_internal_pb2"), (writers.tensorboard, "tensorboard.compat.proto.event_pb2")],
)
def test_a_missing_extra_is_named(read, monkeypatch, write, module):
    content = write(ROWS)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BadInput, match=rf"pip install 'rlmonitor\[{write.__name__}\]'"):
        read(content)


@pytest.mark.skipif("RL_CORPUS" not in os.environ, reason="RL_CORPUS names a folder of logs with a manifest.tsv")
def test_the_corpus_gives_its_manifests_steps():
    corpus = Path(os.environ["RL_CORPUS"])
    for run in csv.DictReader((corpus / "manifest.tsv").read_text().splitlines(), delimiter="\t"):
        log = read_log(corpus / run["file"])
        assert (len(log.series(log.reward_key)), log.reward_key) == (int(run["steps"]), run["reward_key"]), run["file"]
