import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.healthy_runs import simulate
from tests.alerts.health.runs import configured, curve, judge, names

SUDDEN = curve((1, 0.1), (100, 0.8), (150, 0.8), (151, 0.1), (200, 0.1), noise=0.03)


def test_a_sudden_collapse_is_explained():
    entropy = curve((1, 0.5), (143, 0.5), (144, 3), (200, 3), noise=0.02, seed=1)
    length = curve((1, 400), (147, 400), (148, 1000), (200, 1000), noise=10, seed=2)
    steady = curve((1, 1), (200, 1), noise=0.1, seed=3)
    alerts = judge({"reward": SUDDEN, "completions/mean_length": length, "entropy": entropy, "grad_norm": steady})
    assert names(alerts) == ["instability", "reward_collapse"]
    alert = alerts[1]
    assert (alert.severity, alert.step, alert.onset_step, alert.last_healthy_step) == ("critical", 153, 151, 143)
    assert [(move.signal, move.step) for move in alert.moved] == [("entropy", 144), ("response_length", 148)]
    assert alert.keys == ["reward", "entropy", "completions/mean_length"]
    assert alert.details == {"before": pytest.approx(0.8, abs=0.04), "after": pytest.approx(0.1, abs=0.04)}
    assert "since step 151, while entropy rose from" in alert.summary


@pytest.mark.parametrize(
    ("reward", "onset", "deadline"),
    [
        (curve((1, 0.2), (200, 0.7), (300, 0.7), (400, 0.2), (450, 0.2), noise=0.06), 300, 370),
        (curve((1, -0.5), (7, -0.5), (8, -1), (30, -1), noise=0.02), 8, 11),
        (curve((1, 0.2), (5, 0.9), (60, 0.95), (61, 0.5), (80, 0.5), noise=0.02), 61, 64),
        (curve((1, 0), (30, 50), (3000, 50), (3001, 25), (3050, 25), noise=1), 3001, 3004),
        ([1.0] * 15 + [0.0] * 4, 16, 18),
    ],
    ids=["slow slide", "at step 8", "soon after fast learning", "long after fast learning", "no noise"],
)
def test_a_collapse_is_caught_from_reward_alone(reward, onset, deadline):
    [alert] = judge({"reward": reward})
    assert onset <= alert.step <= deadline
    assert onset - 5 <= alert.onset_step <= alert.step
    assert alert.firing


@given(st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_sign_and_scale_do_not_matter(scale, shift):
    [alert] = judge({"reward": (SUDDEN + shift) * scale})
    assert (alert.step, alert.onset_step) == (153, 151)


def test_rows_every_ten_steps():
    health = configured()
    for row, reward in enumerate(SUDDEN[9::10], 1):
        health.observe(10 * row, {"reward": reward})
    [alert] = health.alerts
    assert (alert.step, alert.onset_step, alert.last_healthy_step) == (180, 160, 150)


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [("entropy", 0.4, 4), ("entropy", 1.5, 0), ("completion_length", 300, 1024), ("completion_length", 300, 4)],
)
def test_a_broken_policy_makes_a_noisy_drop_certain_sooner(key, before, after):
    reward = curve((1, 0.6), (100, 0.6), (101, 0.15), (125, 0.15), noise=0.3)
    other = [before] * 100 + [after] * 25
    assert "reward_collapse" in names(judge({"reward": reward, key: other}))
    assert judge({"reward": reward}) == []
    assert "reward_collapse" not in names(judge({"reward": reward + np.repeat([0, 0.45], [100, 25]), key: other}))


def test_a_noisy_reward_that_sticks_at_its_floor():
    noisy = np.random.default_rng(0).choice([0, 0.125, 1], 150, p=[0.2, 0.6, 0.2])
    [alert] = judge({"reward": [*noisy, *[0] * 16]})
    assert alert.details["after"] == 0


def test_it_fires_once_resolves_and_can_fire_again():
    levels = np.repeat([0.8, 0.1, 0.78, 0.1], [100, 60, 100, 20])
    first, second = judge({"reward": levels + curve((1, 0), (280, 0), noise=0.03)})
    assert (first.step, first.firing) == (103, False)
    assert 161 <= first.resolved_step <= 175
    assert (second.step, second.firing) == (263, True)


@pytest.mark.parametrize("wild", [-1e9, 1e9])
def test_a_lone_wild_reward_neither_fires_nor_blinds(wild):
    reward = SUDDEN.copy()
    reward[110] = wild
    [alert] = judge({"reward": reward})
    assert 151 <= alert.step <= 160


def test_a_short_dip_is_no_collapse():
    reward = curve((1, 0.8), (200, 0.8), noise=0.02)
    reward[100:102] = 0
    assert judge({"reward": reward}) == []


@pytest.mark.parametrize("within", [{"reward_std": [0.4] * 200}, {"critic/score/min": [0] * 200}])
def test_a_drift_that_is_tiny_beside_the_rewards_of_a_step_is_no_collapse(within):
    reward = curve((1, 0.77), (100, 0.77), (110, 0.74), (200, 0.74), noise=0.002)
    assert judge({"reward": reward, **within}) == []
    assert names(judge({"reward": reward})) == ["reward_collapse"]


def test_simulated_healthy_runs_page_nobody():
    rng = np.random.default_rng(0)
    for _ in range(6):
        for family, run in simulate(rng, 3000).items():
            assert "reward_collapse" not in names(judge({"reward": run.reward})), family


def test_it_can_be_tuned():
    reward = curve((1, 0), (100, 1), (150, 1), (151, 0.8), (200, 0.8), noise=0.01)
    assert judge({"reward": reward}) == []
    assert names(judge({"reward": reward}, reward_collapse={"share": 0.1})) == ["reward_collapse"]
    assert judge({"reward": SUDDEN}, reward_collapse={"score": 500}) == []


def test_the_low_start_of_a_run_is_not_taken_for_the_onset():
    [alert] = judge({"reward": curve((1, 0), (50, 0), (60, 0.8), (75, 0.8), (76, 0), (90, 0), noise=0.03)})
    assert (alert.onset_step, alert.last_healthy_step) == (76, 75)


def test_a_young_run_needs_a_broken_policy_beside_its_few_rows():
    reward, length = [0.58, 0.63, 0.6, 0.45, 0.36, 0.3, 0.35, 0.32], [900, 950, 900, 400, 90, 40, 30, 30]
    assert names(judge({"reward": reward, "completion_length": length})) == ["reward_collapse"]
    assert judge({"reward": reward}) == []
    assert judge({"reward": reward[::-1], "completion_length": length}) == []


def test_a_run_that_dies_after_four_rows():
    [alert] = judge({"reward": [0.4, 0.5, 0.45, 0.55, *[0] * 5]})
    assert (alert.name, alert.onset_step, alert.last_healthy_step) == ("reward_collapse", 5, 4)
