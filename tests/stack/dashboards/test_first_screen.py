"""The overview's answers, for runs whose history is given."""

import pytest

from tests.stack.dashboards.grafana import panel
from tests.stack.rules.promtool import check


def expect(title, inputs, expected):
    query = panel("overview", title)["targets"][0]["expr"].replace("$run", "a/b").replace("$__range", "1h")
    check(inputs, values=[("20m", query, expected)])


def state(name, values):
    return {f'rl_run_state{{run="a/b", state="{name}"}}': values}


RUNNING = state("running", "1x40")
WARNING = {'rl_alert_firing{run="a/b", alert="slow_steps", severity="warning"}': "1x40"}
ENGINE_DIED = {'up{run="a/b", job="vllm"}': "1 1 0x38", 'vllm:num_requests_running{run="a/b", job="vllm"}': "1 1 stale"}
HEALTH = {
    "Healthy": RUNNING | {'rl_alert_firing{run="other/run", alert="stall", severity="critical"}': "1x40"},
    "Warning": RUNNING | WARNING,
    "Critical": RUNNING | WARNING | ENGINE_DIED,
    "Finished": state("running", "1 0 stale") | state("finished", "0 1 stale"),
    "Failed": state("running", "1 0 stale") | state("failed", "0 1 stale"),
    "Lost": state("lost", "1x40") | WARNING,
}


@pytest.mark.parametrize("word", HEALTH)
def test_health(word):
    shown = panel("overview", "Health")["fieldConfig"]["defaults"]["mappings"][0]["options"]
    (code,) = (int(code) for code, each in shown.items() if each["text"] == word)
    expect("Health", HEALTH[word], {'{run="a/b"}': code})


def test_a_run_that_is_out_of_sight_is_not_called_healthy():
    expect("Health", state("running", "1 1 stale"), {})


def test_time_left():
    steps = {'rl_step{run="a/b"}': "0+15x40", 'rl_planned_steps{run="a/b"}': "1000x40"}
    expect("Time left", RUNNING | steps, {'{run="a/b"}': 800})


@pytest.mark.parametrize(("roles", "shown", "share"), [(["driver", "rank"], "driver", 0.5), (["rank"], "rank", 0.125)])
def test_time_is_the_drivers_or_else_the_mean_of_the_ranks(roles, shown, share):
    inputs = {
        'rl_start_timestamp_seconds{run="a/b"}': "0x40",
        'rl_last_contact_timestamp_seconds{run="a/b"}': "0+30x40",
        'rl_processes{run="a/b"}': "4x40",
        **{f'rl_role_phase_seconds_total{{run="a/b", role="{role}", phase="gen"}}': "0+15x40" for role in roles},
    }
    expect("Where the time goes", inputs, {f'{{run="a/b", role="{shown}", phase="gen"}}': share})
