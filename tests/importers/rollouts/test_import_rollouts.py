"""`rlmonitor import` of rollout files, against a real server."""

import json

import pyarrow
import pyarrow.parquet
import pytest
import tokenizers
from typer.testing import CliRunner

from rlmonitor.cli.main import build_app
from rlmonitor.schema.errors import BadInput


@pytest.fixture
def server(shared_server):
    return shared_server


def run(*arguments):
    result = CliRunner().invoke(build_app(arguments[0]), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def dump(folder, step, scores, prompt="2+2?"):
    rows = [{"input": prompt, "output": f"try {n}", "score": score, "step": step} for n, score in enumerate(scores)]
    return write(folder / f"{step}.jsonl", rows)


def log(path, steps, reward=lambda step: 0.5):
    rows = [{"step": step, "timestamp": 1.7e9 + n, "reward": reward(step), "loss": n} for n, step in enumerate(steps)]
    return write(path, rows)


def test_importing_again_adds_only_what_is_new(server, tmp_path):
    dump(tmp_path / "dumps", 1, [0, 1])
    with dump(tmp_path / "dumps", 2, [1]).open("a") as file:
        file.write('{"input": "2+')
    said = run("import", tmp_path / "dumps")
    assert "2.jsonl, line 2" in said and "Imported 3 rollouts of 2 steps" in said
    name = said.split()[-1].rstrip(".")
    assert "already has all" in run("import", tmp_path / "dumps")
    dump(tmp_path / "dumps", 2, [1, 0, 0, 0])
    assert name in run("import", tmp_path / "dumps")
    assert [(each["total"], each["kept"]) for each in server.get("rollouts/steps", run=name)] == [(2, 2), (4, 4)]
    assert server.get("rollouts", run=name)["total"] == 6
    run("import", dump(tmp_path / "rank1", 2, [1] * 4, prompt="3+3?"), "--run", name)
    assert server.get("series", run=name, key="rollouts/reward/mean")["values"] == [0.5, 0.625]
    assert (server.run(name)["state"], server.run(name)["attempts"]) == ("finished", 1)


def test_rollouts_join_the_attempts_of_a_run_and_leave_its_alerts(server, tmp_path):
    steps = [*range(1, 61), *range(41, 161)]
    run("import", log(tmp_path / "log.jsonl", steps, lambda step: (step < 120) + step % 3 / 50), "--run", "p/resumed")
    before = server.get("series", run="p/resumed", key="reward"), server.alerts("p/resumed")
    assert before[1]
    for step in (10, 100):
        dump(tmp_path / "dumps", step, [0, 1])
    run("import", tmp_path / "dumps", "--run", "p/resumed")
    assert (server.get("series", run="p/resumed", key="reward"), server.alerts("p/resumed")) == before
    assert [(each["step"], each["attempt"]) for each in server.get("rollouts/steps", run="p/resumed")] == [
        (10, 1),
        (100, 2),
    ]


def test_a_log_imported_after_the_rollouts_hides_nothing(server, tmp_path):
    run("import", dump(tmp_path / "dumps", 3, [0, 1]), "--run", "p/later")
    run("import", log(tmp_path / "log.jsonl", range(1, 10)), "--run", "p/later")
    assert len(server.get("series", run="p/later", key="reward")["steps"]) == 9
    assert server.get("rollouts", run="p/later")["total"] == 2
    run("import", tmp_path / "dumps", "--run", "p/later")
    assert server.get("rollouts", run="p/later")["total"] == 2


def test_a_trl_folder_gives_its_log_and_its_completions(server, tmp_path):
    history = [{"step": step, "reward": step / 10} for step in (1, 2, 3)]
    write(tmp_path / "out/trainer_state.json", [{"log_history": history}])
    (tmp_path / "out/completions").mkdir()
    table = {"step": [2, 2], "prompt": ["p", "p"], "completion": ["a", "b"], "correct": [1.0, 0.0]}
    pyarrow.parquet.write_table(pyarrow.table(table), tmp_path / "out/completions/completions_00002.parquet")
    name = run("import", tmp_path / "out").split()[-1].rstrip(".")
    assert server.get("series", run=name, key="reward")["values"] == [0.1, 0.2, 0.3]
    assert server.get("rollouts", run=name, step=2)["total"] == 2 and server.run(name)["attempts"] == 1


def test_asks_for_a_tokenizer_and_then_takes_one(server, tmp_path):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "yes": 1, "no": 2}, unk_token="a"))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    path = write(tmp_path / "ids.jsonl", [{"step": 1, "response": "", "token_ids": [1, 2], "reward": 1}])
    assert "again with --tokenizer" in run("import", path, "--run", "p/ids")
    assert "--tokenizer" not in run("import", path, "--run", "p/ids", "--tokenizer", tmp_path / "tokenizer.json")
    (rollout,) = server.get("rollouts", run="p/ids")["rollouts"]
    assert (rollout["response"], rollout["token_ids"]) == ("yes no", [1, 2])


def test_an_export_is_redacted_and_imports_as_it_was(server, tmp_path):
    secret = "hf_" + "a1B2" * 9
    tokens = {"tokens": ["a", "b"], "old_logprobs": [-0.25, -1.5], "rewards": {"format": 1}, "group": "g"}
    rows = [{"step": step, "prompt": f"use {secret}", "response": "ab", "reward": 1, **tokens} for step in (1, 1, 2)]
    run("import", write(tmp_path / "own.jsonl", rows), "--run", "p/own")
    run("export", "p/own", "--rollouts", "-o", tmp_path / "exported.jsonl")
    exported = (tmp_path / "exported.jsonl").read_text()
    assert secret not in exported and len(exported.splitlines()) == 3
    run("import", tmp_path / "exported.jsonl", "--run", "p/copy")
    assert server.get("rollouts", run="p/copy") == server.get("rollouts", run="p/own")


def test_names_what_is_wrong_with_a_file_that_is_neither_log_nor_rollouts(tmp_path):
    path = dump(tmp_path, 1, [0, 1])
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(BadInput, match="its lines end in CR alone"):
        run("import", path)
