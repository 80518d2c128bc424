import numpy as np
import pytest

from tests.alerts.health.runs import curve, judge

REWARD = curve((1, 0.1), (200, 0.8), (300, 0.9), (301, 0.2), (320, 0.2), noise=0.02)


def story(**columns):
    """Of the collapse at step 301: its last healthy step, and the step at which each signal moved."""
    [alert] = [alert for alert in judge({"reward": REWARD, **columns}) if alert.name == "reward_collapse"]
    assert alert.onset_step == 301
    return alert.last_healthy_step, {move.signal: move.step for move in alert.moved}


def noisy(*corners, seed=1):
    return curve(*corners) * np.exp(curve((1, 0), (320, 0), noise=0.05, seed=seed))


@pytest.mark.parametrize("seed", range(5))
def test_the_trends_of_healthy_learning_are_no_moves(seed):
    trends = {
        "entropy": noisy((1, 2), (200, 0.7), (300, 0.1), (320, 0.01), seed=seed),
        "kl": noisy((1, 0), (200, 0.2), (320, 0.9), seed=seed + 5),
        "learning_rate": curve((1, 1e-6), (320, 0)),
        "completion_length": noisy((1, 900), (320, 100), seed=seed + 10),
    }
    assert story(**trends) == (300, {})


def test_a_break_from_a_trend_is_a_move():
    assert story(completion_length=noisy((1, 900), (295, 400), (296, 20), (320, 20))) == (295, {"response_length": 296})


@pytest.mark.parametrize("seed", range(5))
def test_a_long_climb_is_dated_from_its_start(seed):
    climb = np.exp(curve((1, 0), (170, 0), (320, 3.5), noise=0.2, seed=seed))
    last_healthy, moved = story(grad_norm=climb, kl=climb * curve((1, 0), (60, 0.05), (320, 0.06)))
    assert 150 <= last_healthy <= 185
    assert moved.keys() == {"grad_norm", "kl"}


def test_a_rise_that_ended_long_ago_is_no_move():
    assert story(grad_norm=noisy((1, 1), (120, 1), (140, 5), (320, 5))) == (300, {})
