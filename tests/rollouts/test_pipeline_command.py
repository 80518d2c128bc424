import json
import subprocess
import sys

import pytest

PLUGIN = """
from rlmonitor.pipeline import register_step

@register_step("share_of")
def share_of(batch, word):
    batch.scalars["share"] = sum(word in each.response for each in batch.rollouts) / len(batch.rollouts)
    return batch
"""


@pytest.fixture
def run(tmp_path):
    lines = [{"step": 3, "response": f"\x1b[2J sk-{'a1' * 12} {word}", "reward": 1, "group": 0} for word in "xy"]
    (tmp_path / "rollouts.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "mine.py").write_text(PLUGIN)

    def run(*arguments):
        command = [sys.executable, "-m", "rlmonitor", "pipeline", *arguments, "rollouts.jsonl"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_trace_shows_each_step_of_the_settings_pipeline(run, home):
    home.mkdir()
    (home / "config.yaml").write_text("rollouts:\n  plugins: [mine.py]\n  steps: [{step: share_of, config: {word: x}}]")
    result = run("trace")
    assert result.returncode == 0, result.stderr
    for expected in ("rollouts/reward/mean = 1", "3 share_of", "share = 0.5", "response changed in 2", "[redacted]"):
        assert expected in result.stdout
    assert "\x1b" not in result.stdout and "a1a1" not in result.stdout


def test_trace_shows_where_a_step_fails(run, tmp_path):
    (tmp_path / "mine.yaml").write_text("steps: [{step: sample}, {step: share_of, config: {word: 1}}]")
    result = run("trace", "--pipeline", "mine.yaml", "--plugin", "mine.py")
    assert result.returncode == 1
    assert "TypeError" in result.stderr and "dropped and counted" in result.stderr


def test_profile_times_each_step(run):
    rows = [line.split() for line in run("profile", "--runs", "2").stdout.splitlines()[1:-1]]
    assert [row[1] for row in rows] == ["sample", "statistics", "decode", "redact", "truncate"]
    missing = run("profile", "--step", "4")
    assert (missing.returncode, missing.stderr) == (2, "rlmonitor: rollouts.jsonl has no rollouts at step 4\n")
