from math import inf, nan

import pytest

from tests.alerts.health.runs import configured, judge


def story(alerts):
    return [(alert.severity, alert.step, alert.resolved_step) for alert in alerts]


def test_one_skipped_update_is_a_warning():
    alerts = judge({"grad_norm": [1] * 10 + [inf] + [1] * 25})
    assert story(alerts) == [("warning", 11, 31)]
    assert "skipped" in alerts[0].summary


@pytest.mark.parametrize("key", ["actor/grad_norm", "loss", "reward", "entropy", "kl"])
def test_two_in_a_row_are_critical(key):
    alerts = judge({key: [1] * 10 + [nan] * 5})
    assert story(alerts) == [("warning", 11, 12), ("critical", 12, None)]
    assert (alerts[1].onset_step, alerts[1].last_healthy_step, alerts[1].keys) == (11, 10, [key])


def test_many_broken_keys_page_once_even_in_separate_calls():
    health = configured()
    for step in range(1, 20):
        for key in ("grad_norm", "loss", "entropy"):
            health.observe(step, {key: nan if step > 10 else 1.0})
    assert story(health.alerts) == [("warning", 11, 12), ("critical", 12, None)]


def test_a_loss_scale_that_is_still_settling_pages_nobody():
    assert story(judge({"grad_norm": [nan] * 4 + [1] * 10})) == [("warning", 1, None)]
    assert story(judge({"grad_norm": [nan] * 6}))[-1] == ("critical", 5, None)


def test_a_finite_gradient_vouches_for_the_weights():
    gradient, broken = range(1, 16), [1] * 5 + [nan] * 10
    assert story(judge({"grad_norm": gradient, "kl": broken})) == [("warning", 6, None)]
    assert story(judge({"grad_norm": gradient, "entropy": [nan] * 15})) == [("warning", 1, None)]
    assert story(judge({"grad_norm": gradient, "loss": broken}))[-1] == ("critical", 9, None)


def test_a_gradient_that_has_stopped_vouches_for_nothing_unless_every_response_was_masked():
    dead = {"grad_norm": [1, 2, 1, 3, 2] + [0] * 10, "kl": [1] * 5 + [nan] * 10}
    assert story(judge(dead))[-1] == ("critical", 9, None)
    assert story(judge({**dead, "completions/clipped_ratio": [1] * 15})) == [("warning", 6, None)]


def test_other_keys_may_be_nan():
    assert judge({"reward_std": [nan] * 10, "perf/mfu/actor": [inf] * 10}) == []
