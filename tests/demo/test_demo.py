import numpy as np
import psutil
import pytest

from rlmonitor.demo import policy
from tests.support.receiver import Receiver
from tests.support.stack import Stack
from tests.support.waiting import wait_until


@pytest.mark.ray
@pytest.mark.timeout(600)
def test_it_learns_hangs_and_collapses_and_pages_nobody(home):
    with (
        Receiver() as receiver,
        Stack(home, flags=["--demo"], RLMONITOR_NOTIFY__WEBHOOKS=f"http://{receiver.address}/") as stack,
    ):
        run = wait_until(lambda: stack.get("runs"))[0]["run"]
        stall = stack.wait_for_alert(run, "stall", 240)
        assert stall["summary"].startswith("worker_1 has been in score")
        assert "wait_for_the_judge" in stall["summary"]
        collapse = stack.wait_for_alert(run, "reward_collapse", 240)
        assert 130 <= collapse["last_healthy_step"] <= 141 < collapse["step"] <= 155
        assert stack.wait_for_state(run, "finished", 120)["dropped"] == 0

        reward = stack.get("series", run=run, key="critic/score/mean")["values"]
        assert max(reward[:5]) < 0.2 < 0.85 < min(reward[130:139])
        assert stack.wait_for(f"rl_reward == {reward[-1]!r}")
        assert stack.get("rollouts", run=run, step=150)["total"]
        assert [each["name"] for each in stack.alerts(run) if each["severity"] == "critical"] == [
            "stall",
            "reward_collapse",
        ]
        assert "CRITICAL stall" in stack.log
        assert receiver.requests == stack.query('ALERTS{alertname="RlmonitorAlert"}') == []
        wait_until(lambda: "The demo has ended" in stack.log)
        children = stack.children()
    assert psutil.wait_procs(children, 20)[1] == []


def test_its_gradient_is_that_of_its_loss():
    random = np.random.default_rng(0)
    weights = policy.new_weights(random)
    samples, advantages = policy.sample(weights, np.arange(6), random), random.normal(size=6)
    direction = [random.normal(size=each.shape) for each in weights]

    def loss(distance):
        moved = [weight + distance * step for weight, step in zip(weights, direction, strict=True)]
        log_probs = policy.chosen(policy.forward(moved, samples.words, samples.tokens)[2], samples)
        return -(advantages[:, None] * log_probs)[samples.mask].mean()

    gradients = policy.gradient(weights, samples, advantages)
    slope = sum((gradient * step).sum() for gradient, step in zip(gradients, direction, strict=True))
    assert slope == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-5)
