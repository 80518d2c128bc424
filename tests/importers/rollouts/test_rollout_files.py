import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from rlmonitor.importers.rollouts import is_rollout_source, read_rollouts
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.rollouts.jsonl import rollout_line
from rlmonitor.rollouts.packing import to_record
from rlmonitor.rollouts.steps import Sample, Statistics
from rlmonitor.schema.errors import BadInput


def read(path):
    assert is_rollout_source(path)
    problems = []
    steps = list(read_rollouts(path, report=problems.append))
    for step in steps:
        step.batch = Sample(keep="all")(step.batch)
    return steps, [(problem.position, problem.cause) for problem in problems]


def write_lines(path, *records, end="\n"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(end.join(each if isinstance(each, str) else json.dumps(each) for each in records), newline="")
    return path


def dump(step, **more):
    return {"input": "q", "output": "a", "gts": "4", "score": 1.0, "step": step, **more}


def test_verl_dumps_load_in_step_order_around_bad_lines(tmp_path):
    write_lines(tmp_path / "10.jsonl", dump(10, uid="a_b_0_0"), dump(10, uid="a_b_1_0", score=float("nan")), '{"inp')
    write_lines(tmp_path / "2.jsonl", "oops", dump(2, acc=True, pred="4"), dump(2, score="high"), dump(2, input="r"))
    (old, new), problems = read(tmp_path)
    assert (old.batch.step, new.batch.step, old.batch.validation) == (2, 10, False)
    assert [rollout.group for step in (old, new) for rollout in step.batch.rollouts] == ["q", "r", "a_b", "a_b"]
    assert (old.batch.rollouts[0].rewards, old.batch.rollouts[0].info) == ({"acc": 1}, {"gts": "4", "pred": "4"})
    assert [position for position, _ in problems] == ["line 1", "line 3", "line 3"]
    assert "`reward` must be a number" in problems[1][1]


def test_a_validation_folder_is_known_by_its_name(tmp_path):
    assert read(write_lines(tmp_path / "val_dumps/5.jsonl", dump(5)))[0][0].batch.validation


def test_our_own_lines_come_back_as_written(tmp_path):
    fields = {
        "prompt": "é\u2028",
        "response": "ab",
        "reward": 0.5,
        "group": "g",
        "kept": ["best"],
        "tokens": ["a", "b"],
    }
    rollout = to_rollout(fields | {"logprobs": [-0.1, np.nan], "action_mask": [1, 0], "info": {"step": 3}})
    lines = [rollout_line(rollout, step=step, validation=True, total=64) for step in (2, 1, 2)]
    assert "NaN" not in lines[0]
    (first, second), problems = read(write_lines(tmp_path / "export.jsonl", "\ufeff", *lines, end="\r\n"))
    assert (first.batch.step, len(second.batch.rollouts), first.batch.total, problems) == (1, 2, 64, [])
    assert repr(to_record(first.batch.rollouts[0])) == repr(to_record(rollout))
    assert first.batch.validation and Statistics()(first.batch).scalars == {}


def test_a_json_list_reads_like_lines(tmp_path):
    records = [{"step": 1, "response": "a"}, {"response": "b"}]
    for text in (
        json.dumps(records),
        json.dumps(records, indent=1),
        "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
    ):
        [step], problems = read(write_lines(tmp_path / "list.json", text))
        assert (step.batch.total, problems) == (1, [("item 2", "it has no `step`")])


def test_unipo_in_both_forms(tmp_path):
    good = {
        "id": "r0",
        "reward": 1,
        "response_text": "hi",
        "tokens": {"ids": [1, 2], "strings": ["h", "i"], "prob": [1, 0]},
    }
    prompts = [{"prompt": "q", "responses": [good, {"tokens": {"ids": [1], "strings": []}}]}]
    header = {"algorithm": "grpo", "hparams": {"clip_eps": 0.2}}
    entries = [{"step": 0, "metrics": {"reward": "0.5", "kl": None}, "prompts": prompts}, {"metrics": {}}, {"step": 2}]
    document = write_lines(tmp_path / "log.json", json.dumps({"header": header, "entries": entries}, indent=1))
    lines = write_lines(tmp_path / "log.jsonl", {"type": "header", **header}, *entries)
    for path, places in ((document, ("entry 1", "entry 2")), (lines, ("line 2", "line 3"))):
        (first, last), problems = read(path)
        assert (first.config, first.scalars, last.config, last.batch.total) == (header, {"reward": 0.5}, {}, 0)
        [rollout] = first.batch.rollouts
        assert (rollout.prompt, rollout.tokens, rollout.info) == ("q", ["h", "i"], {"id": "r0"})
        np.testing.assert_array_equal(rollout.logprobs, [0, np.nan])
        assert [position for position, _ in problems] == [f"{places[0]}, prompt 1, response 2", places[1]]
    blueprint = write_lines(
        tmp_path / "b.json", {"header": header, "entries": entries[2:], "blueprint": {"prompts": prompts}}
    )
    assert read(blueprint)[0][0].batch.total == 1


def test_trl_tables_skip_repeats_and_survive_a_damaged_file(tmp_path):
    (folder := tmp_path / "completions").mkdir()
    for step, answer in ((1, "a"), (2, "a"), (4, "b")):
        table = {
            "step": [step] * 3,
            "prompt": [[{"role": "user", "content": question}] for question in "ppq"],
            "completion": [[{"role": "assistant", "content": answer}]] * 3,
            "right": [1.0, 0.0, float("nan")],
            "brief": [0.5, 0.5, 0.25],
            "answer": ["4", "4", "5"],
            "advantage": [0.7, -0.7, 0.0],
        }
        pyarrow.parquet.write_table(pyarrow.table(table), folder / f"completions_{step:05}.parquet")
    (folder / "completions_00003.parquet").write_bytes(b"PAR1 cut short")
    steps, problems = read(tmp_path)
    assert [step.batch.step for step in steps] == [1, 4] and "not a readable Parquet file" in problems[0][1]
    rollouts = steps[0].batch.rollouts
    assert [(each.group, each.reward, each.advantage) for each in rollouts] == [
        ("1", 1.5, 0.7),
        ("1", 0.5, -0.7),
        ("2", 0.25, 0),
    ]
    assert (rollouts[2].prompt, rollouts[2].rewards, rollouts[2].info["answer"]) == ("q", {"brief": 0.25}, "5")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "it is empty"), (b"// note\n{}", "line 1 is not valid JSON"), ("{}".encode("utf-16"), "not UTF-8")],
)
def test_a_file_that_cannot_be_recognised_says_why(tmp_path, content, cause):
    (path := tmp_path / "log.json").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        list(read_rollouts(path, report=print))


@pytest.mark.parametrize(
    "content",
    [b"", b"step:1 - reward:0.5\n", b'{"step": 1, "data": {"reward": 1}}\n', b'{"log_history": []}', b"\0\1", b"[1]"],
)
def test_other_files_are_not_claimed(tmp_path, content):
    (path := tmp_path / "1.jsonl").write_bytes(content)
    assert not is_rollout_source(path) and not is_rollout_source(tmp_path)
    with pytest.raises(BadInput, match="holds no rollouts"):
        list(read_rollouts(path, report=print))
