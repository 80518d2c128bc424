import json
import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.importers.logs import read_log
from rlmonitor.importers.logs.diagnose import diagnose
from rlmonitor.importers.logs.summary import sparkline
from rlmonitor.settings.model import Settings
from tests.importers.logs.writers import collapsed, csv_table, learning, verl_console


@pytest.fixture
def check(tmp_path):
    def check(content, *flags):
        (tmp_path / "log").write_bytes(content)
        command = [sys.executable, "-m", "rlmonitor", "check", tmp_path / "log", *flags]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    return check


@pytest.fixture
def collapses(tmp_path):
    def collapses(rows):
        (tmp_path / "log").write_bytes(verl_console(rows))
        return [alert for alert in diagnose(read_log(tmp_path / "log"), Settings()) if alert.name == "reward_collapse"]

    return collapses


def test_a_healthy_run_exits_0_with_a_report(check):
    done = check(verl_console(learning(1, 100)))
    assert done.returncode == 0
    assert "100 steps (1 to 100)\nReward key: critic/score/mean" in done.stdout
    assert "▁" in done.stdout and "█" in done.stdout


def test_a_collapse_exits_1_and_is_described(check):
    done = check(verl_console(learning(1, 100) + collapsed(101, 120)))
    assert done.returncode == 1
    assert "CRITICAL reward_collapse at step 10" in done.stdout


def test_json_stays_valid_with_nan(check):
    broken = [(step, {"critic/score/mean": math.nan, "actor/grad_norm": math.inf}) for step in range(21, 26)]
    done = check(verl_console(learning(1, 20) + broken), "--json")
    result = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (done.returncode, result["steps"], result["reward_key"]) == (1, 25, "critic/score/mean")
    alert = next(alert for alert in result["alerts"] if alert["severity"] == "critical")
    assert (alert["name"], alert["resolved_step"]) == ("nonfinite", None)


def test_no_reward_exits_2_until_one_is_named(check):
    key = "[red]judge\x1b[2J_score"
    content = csv_table([(step, {key: step}) for step in range(5)])
    refused, named = check(content, "--json"), check(content, "--reward-key", key)
    assert (refused.returncode, refused.stdout, named.returncode) == (2, "", 0)
    assert r"[red]judge\x1b[2J_score" in refused.stderr and r"[red]judge\x1b[2J_score" in named.stdout


def test_a_fresh_start_is_no_collapse_and_is_judged_from_its_first_step(collapses):
    again = [(step, values | {"second": 1}) for step, values in learning(1, 100)]
    assert collapses(learning(1, 300) + again) == []
    [alert] = collapses(learning(1, 300) + again + collapsed(101, 120))
    assert alert.attempt == 2 and 101 <= alert.step <= 110


def test_a_resume_is_judged_against_the_steps_before_it(collapses):
    [alert] = collapses(learning(1, 150) + collapsed(101, 120))
    assert alert.attempt == 2 and alert.firing


def test_an_abandoned_attempt_keeps_its_alert(collapses):
    [alert] = collapses(learning(1, 100) + collapsed(101, 130) + learning(101, 150))
    assert (alert.attempt, alert.firing) == (1, False)


def test_a_resume_inside_a_collapse_raises_no_second_alert(collapses):
    again = [(step, values | {"second": 1}) for step, values in collapsed(121, 140)]
    [alert] = collapses(learning(1, 100) + collapsed(101, 130) + again)
    assert (alert.attempt, alert.firing) == (1, True)


@given(st.lists(st.floats(), min_size=1, max_size=30))
def test_a_sparkline_fits_and_marks_what_is_not_finite(values):
    line = sparkline(values, width=8)
    assert len(line) == min(8, len(values))
    assert ("!" in line) == (not all(map(math.isfinite, values)))
