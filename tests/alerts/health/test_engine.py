import json
from collections import Counter
from importlib.resources import files

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.alerts.health.engine import detector_types
from rlmonitor.schema.signals import SIGNALS, family_of
from rlmonitor.settings.health import HealthSettings
from tests.alerts.health.runs import configured, curve, judge, names

COLLAPSE = curve((1, 0.8), (100, 0.8), (101, 0.1), (130, 0.1), noise=0.03)


def test_only_the_first_value_of_a_new_step_counts():
    health = configured()
    for step, reward in enumerate(COLLAPSE, 1):
        health.observe(step, {"entropy": 1.0})
        health.observe(step, {"reward": reward})
        health.observe(step, {"reward": float("nan")})
        health.observe(step - 5, {"reward": 5.0})
    assert health.alerts == judge({"reward": COLLAPSE, "entropy": [1] * 130})
    assert names(health.alerts) == ["reward_collapse"]


def test_observe_returns_the_same_alert_when_it_fires_and_resolves():
    health = configured(rules=[{"key": "x", "above": 1}])
    [fired], quiet, [resolved] = (health.observe(step, {"x": x}) for step, x in enumerate([2, 2, 0]))
    assert fired is resolved is health.alerts[0]
    assert not quiet


def test_the_users_reward_key_replaces_the_catalogues():
    health = configured(reward_key="score")
    assert (health.wants("score"), health.wants("reward")) == (True, False)
    [alert] = judge({"reward": COLLAPSE[::-1], "score": COLLAPSE}, reward_key="score")
    assert alert.keys == ["score"]


@pytest.mark.parametrize(
    ("better_steps", "expected"),
    [
        (range(1, 131), "critic/score/mean"),
        (range(30, 131), "critic/score/mean"),
        (range(10, 131, 10), "rollouts/reward/mean"),
        (range(1, 40), "rollouts/reward/mean"),
    ],
    ids=["always", "starts late", "now and then", "stops"],
)
def test_the_best_key_that_is_logged_steadily_carries_a_signal(better_steps, expected):
    better = [value if step in better_steps else None for step, value in enumerate(COLLAPSE, 1)]
    [alert] = judge({"rollouts/reward/mean": COLLAPSE, "critic/score/mean": better})
    assert (alert.keys, alert.step) == ([expected], 103)


def test_a_detector_can_be_turned_off():
    assert judge({"reward": COLLAPSE}, reward_collapse={"enabled": False}) == []


def test_every_detector_has_settings_and_a_runbook():
    detectors = {kind.name for kind in detector_types()}
    assert detectors == set(HealthSettings.__struct_fields__) - {"reward_key", "rules"}
    for name in [*detectors, "threshold"]:
        runbook = (files("rlmonitor.alerts") / "runbooks" / f"{name}.md").read_text()
        assert runbook.startswith("# ")
        assert "## Next steps" in runbook


@pytest.mark.parametrize(
    ("key", "family"),
    [
        ("val-core/openai/gsm8k/acc/mean@1", ("validation", "openai/gsm8k/acc/mean@1")),
        ("eval/reward", ("validation", "")),
        ("train/rewards/format/mean", ("reward_component", "format")),
        ("rewards/format", ("reward_component", "format")),
        ("rollouts/source/a/b/reward_std", ("source_reward_std", "a/b")),
        ("rewards/format/std", None),
        ("rewards/mean", None),
        ("eval_reward_std", None),
        ("val-aux/num_turns/mean", None),
    ],
)
def test_families_of_keys(key, family):
    assert family_of(key) == family


KEYS = [key for signal in SIGNALS.values() for key in signal.keys[:2]]
KEYS += ["eval_reward", "rewards/a/mean", "rollouts/source/a/reward_mean", "rollouts/source/a/reward_std"]
LEVELS = st.one_of(st.floats(), st.sampled_from([0.0, 0.5, 1.0, 1e99, -1e99, 5e-324]))
STRETCHES = st.tuples(st.integers(1, 45), st.lists(st.none() | LEVELS, min_size=7, max_size=7), st.floats(-1, 1))


@given(st.lists(STRETCHES, max_size=8))
def test_any_values_keep_the_contract(stretches):
    health, step = configured(memory_exhaustion={"host_gib": 10}, rules=[{"key": "*kl", "above": 1}]), 0
    for rows, levels, slope in stretches:
        for row in range(rows):
            step += 1
            pairs = zip(KEYS, levels * len(KEYS), strict=False)
            values = {key: level * (1 + slope * row) for key, level in pairs if level is not None}
            for alert in health.observe(step, values, step * 10**9):
                assert step == (alert.step if alert.firing else alert.resolved_step)
    assert set(Counter((a.name, a.subject) for a in health.alerts if a.firing).values()) <= {1}
    for alert in health.alerts:
        assert alert.onset_step <= alert.step
        assert alert.last_healthy_step is None or alert.last_healthy_step < alert.onset_step
        json.dumps(msgspec.to_builtins(alert), allow_nan=False)
