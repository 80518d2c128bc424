from math import inf, nan

import pytest

from rlmonitor.alerts.health import TrainingHealth
from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from tests.alerts.health.runs import configured, judge


def test_a_rule_from_yaml(home):
    home.mkdir()
    (home / "config.yaml").write_text(
        "alerts:\n  rules:\n    - {key: tool/errors, above: 1e-1, rows: 2, severity: critical, name: tools_down}\n"
    )
    health = TrainingHealth(load_settings(Home()).alerts)
    for step, value in enumerate([0, 0.5, 0, 0.5, 0.6, 0, 0.5, 0, 0], 1):
        health.observe(step, {"tool/errors": value})
    [alert] = health.alerts
    assert (alert.name, alert.severity, alert.step, alert.resolved_step) == ("tools_down", "critical", 5, 9)
    assert alert.summary == "tool/errors is 0.6, above 0.1 since step 4."
    assert alert.runbook == "/runbooks#threshold"


def test_only_a_star_is_a_wildcard():
    columns = {"env[a]/x": [0], "env[a]/y": [0], "enva/x": [0]}
    assert [a.subject for a in judge(columns, rules=[{"key": "env[a]/*", "below": 1}])] == [
        "env[a]/x < 1",
        "env[a]/y < 1",
    ]


def test_two_rules_on_one_key_and_values_that_are_not_finite():
    rules = [{"key": "x", "above": 1, "below": -1}, {"key": "x", "above": 100}]
    alerts = judge({"x": [nan, -2, nan, inf, 0]}, rules=rules)
    assert [(alert.step, alert.resolved_step) for alert in alerts] == [(2, 5), (4, 5)]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"key": "x"}, "needs a number"),
        ({"key": "x", "above": nan}, "needs a number"),
        ({"key": "x", "above": 1, "below": 2}, "always fire"),
        ({"key": "x", "abvoe": 1}, "above"),
        ({"key": "x", "above": 1, "name": "two words"}, "name"),
        ({"above": 1}, "key"),
    ],
)
def test_a_bad_rule_names_its_fault(rule, message):
    with pytest.raises(BadInput, match=message):
        configured(rules=[rule])
