import rlmonitor
from tests.support.stack import stack  # noqa: F401


def test_prometheus_returns_what_a_job_logged(stack):
    rlmonitor.init("p", "r")
    rlmonitor.log({"critic/score/mean": 0.41}, step=3)
    rlmonitor.finish()
    [(labels, value)] = stack.wait_for("rl_reward")
    assert (labels["run"], value) == ("p/r", 0.41)
    stack.wait_for("count(up == 1) == 3")
    children = stack.children()
    stack.stop()
    print(stack.log)
    assert not any(child.is_running() for child in children)
