import numpy as np
import pytest

from tests.alerts.health.runs import configured, curve, judge, names

RISING = curve((1, 0.2), (300, 0.8), noise=0.03)


def flat(level, seed=1):
    return curve((1, level), (300, level), noise=level / 20, seed=seed)


def raised(before, after, seed=1):
    """High from step 101 to 200."""
    return np.repeat([before, after, before], 100) * flat(1, seed)


def test_kl_and_gradient_norm_together_are_instability():
    [alert] = judge({"reward": RISING, "kl": raised(0.05, 2), "grad_norm": raised(1, 10, seed=2)})
    assert (alert.name, alert.severity, alert.onset_step) == ("instability", "warning", 101)
    assert alert.step <= 112
    assert 200 < alert.resolved_step < 230
    assert judge({"reward": RISING, "kl": raised(0.05, 2), "grad_norm": flat(1)}) == []


def test_a_slow_climb_is_instability():
    climb = np.exp(curve((1, 0), (170, 0), (300, 3), noise=0.2))
    [alert] = judge({"reward": RISING, "kl": 0.1 * climb, "grad_norm": climb})
    assert alert.name == "instability"


def test_spikes_and_the_usual_loss_of_entropy_are_not():
    spiky = flat(1)
    spiky[::25] = 1e7
    entropy = np.exp(curve((1, 1), (150, -4.5), (300, -4.5)))
    assert judge({"reward": RISING, "kl": spiky, "grad_norm": spiky, "entropy": entropy}) == []


@pytest.mark.parametrize(("key", "idle"), [("frac_reward_zero_std", 1), ("reward_std", 0), ("grad_norm", 0)])
def test_no_learning_signal(key, idle):
    [alert] = judge({"reward": flat(0.4), key: raised(0.3, 0) + np.repeat([0, idle, 0], 100)})
    assert (alert.name, alert.step, alert.keys[0]) == ("no_learning_signal", 120, key)
    assert 200 < alert.resolved_step <= 220


def test_a_reward_that_never_moves_teaches_nothing():
    assert names(judge({"reward": [0] * 30})) == ["no_learning_signal"]


def test_a_solved_task_is_no_trouble():
    reward = curve((1, 0.1), (150, 1), (300, 1))
    assert judge({"reward": reward, "frac_reward_zero_std": reward, "grad_norm": 1 - reward}) == []


@pytest.mark.parametrize(
    ("name", "key", "usual", "high"),
    [
        ("sampler_mismatch", "training/rollout_probs_diff_mean", 0.003, 0.03),
        ("stale_rollouts", "rollouts/staleness/mean", 1, 8),
        ("rising_truncation", "rollouts/truncated", 0.3, 0.7),
        ("degenerate_repetition", "rollouts/repetition", 0.1, 0.6),
    ],
)
def test_a_level_that_should_stay_low(name, key, usual, high):
    [alert] = judge({key: raised(usual, high)})
    assert (alert.name, alert.onset_step, alert.last_healthy_step) == (name, 101, 100)
    assert alert.step <= 110
    assert 200 < alert.resolved_step < 230
    spiky = flat(usual)
    spiky[10::20] = high
    assert judge({key: spiky}) == []
    assert judge({key: raised(usual, high)}, **{name: {"limit": 100, "rise": 100}}) == []


def every_tenth(values):
    return [value if step % 10 == 0 else None for step, value in enumerate(values, 1)]


OVERFIT = curve((1, 0.4), (120, 0.6), (300, 0.3), noise=0.01, seed=1)


@pytest.mark.parametrize("key", ["val-core/gsm8k/acc/mean@1", "val/test_score/gsm8k", "eval_reward"])
def test_validation_that_falls_while_reward_rises(key):
    [alert] = judge({"reward": RISING, key: every_tenth(OVERFIT)})
    assert (alert.name, alert.subject, alert.keys[:2]) == ("validation_drop", key, [key, "reward"])
    assert 120 < alert.onset_step <= alert.step < 220


def test_noisy_validation_and_its_spread_raise_nothing():
    assert judge({"reward": RISING, "eval_reward": every_tenth(flat(0.5))}) == []
    assert judge({"reward": RISING, "val-core/gsm8k/acc/best@8/std": every_tenth(OVERFIT)}) == []


@pytest.mark.parametrize("form", ["rollouts/component/{}/mean", "rewards/{}/mean"])
def test_components_that_diverge(form):
    accuracy, key = curve((1, 0.16), (50, 0.16), (300, 0.06), noise=0.02, seed=1), form.format("accuracy")
    [alert] = judge({"reward": RISING, key: accuracy, form.format("format"): RISING - accuracy})
    assert (alert.name, alert.subject) == ("component_divergence", key)
    assert judge({"reward": flat(0.5, seed=2), key: accuracy}) == []


def source(name, mean, std):
    return {f"rollouts/source/{name}/reward_mean": mean, f"rollouts/source/{name}/reward_std": std}


def test_a_source_whose_reward_drops_to_a_constant():
    [alert] = judge(source("code/py", raised(0.5, 0), raised(0.4, 0)) | source("math", flat(0.5), flat(0.4)))
    assert (alert.name, alert.subject) == ("source_reward_constant", "code/py")
    assert (alert.onset_step, alert.step) == (101, 104)
    assert 200 < alert.resolved_step < 220


def test_a_source_that_never_scored():
    [alert] = judge({"reward": RISING} | source("code", [0] * 300, [0] * 300))
    assert (alert.subject, alert.step, alert.firing) == ("code", 20, True)


def test_hard_and_solved_sources_raise_nothing():
    hard = np.random.default_rng(0).choice([0, 0.125], 300, p=[0.7, 0.3])
    solved = curve((1, 0.5), (100, 1), (300, 1))
    assert judge({"reward": RISING} | source("hard", hard, hard * 2.6) | source("easy", solved, 1 - solved)) == []


def test_slower_steps():
    [alert] = judge({"timing_s/step": raised(60, 120)})
    assert (alert.name, alert.onset_step) == ("slow_steps", 101)
    assert 200 < alert.resolved_step < 220


def test_longer_responses_checkpoints_and_split_seconds_are_not_slower_steps():
    assert judge({"timing_s/step": raised(60, 120), "response_length/mean": raised(500, 1000)}) == []
    assert judge({"timing_s/step": flat(60) + np.tile([0, 0, 0, 0, 900], 60)}) == []
    assert judge({"step_time": raised(0.03, 0.2)}) == []


def test_step_time_comes_from_the_clock_if_it_is_not_logged():
    health = configured()
    for step, seconds in enumerate(np.cumsum(raised(60, 120)), 1):
        health.observe(step, {"reward": RISING[step - 1]}, int(seconds * 1e9))
    assert names(health.alerts) == ["slow_steps"]


def test_a_leak_gives_the_time_left():
    [alert] = judge({"hardware/host_memory_fraction": curve((1, 0.5), (300, 0.8), noise=0.0005)}, seconds=60)
    assert (alert.name, alert.subject, alert.firing) == ("memory_exhaustion", "host", True)
    assert alert.details["seconds_left"] == pytest.approx(60 * (450 - alert.step), rel=0.2)
    assert "hours" in alert.summary


def test_gibibytes_need_a_capacity():
    leak = {"perf/max_memory_reserved_gb": curve((1, 50), (150, 75), (151, 50), (300, 50))}
    assert judge(leak) == []
    [alert] = judge(leak, memory_exhaustion={"device_gib": 80})
    assert (alert.subject, alert.firing, alert.details["seconds_left"]) == ("device", False, None)
    assert alert.details["steps_left"] == pytest.approx(180 - alert.step, abs=2)


@pytest.mark.parametrize(
    "memory",
    [flat(0.85), np.repeat([0.5, 0.9], 150), 0.8 - 0.4 * np.exp(-np.arange(300) / 20), curve((1, 0.5), (300, 0.51))],
    ids=["noise", "one jump", "a cache that fills", "a leak too slow to matter"],
)
def test_memory_that_will_last(memory):
    assert judge({"hardware/host_memory_fraction": memory}, seconds=60) == []


@pytest.mark.parametrize("seconds", [0.2, 2, 60])
def test_start_up_and_other_tenants_on_a_roomy_host_are_no_leak(seconds):
    memory = curve((1, 0.15), (40, 0.28), (120, 0.4), (150, 0.28), (300, 0.4), noise=0.002)
    assert judge({"hardware/host_memory_fraction": memory}, seconds=seconds) == []


def test_growth_for_a_minute_is_no_leak_unless_the_limit_is_as_near():
    assert judge({"hardware/host_memory_fraction": curve((1, 0.55), (200, 0.7))}, seconds=0.3) == []
    [alert] = judge({"hardware/host_memory_fraction": curve((1, 0.55), (200, 0.94))}, seconds=0.3)
    assert alert.firing


@pytest.mark.parametrize(("key", "limit"), [("host", 0.95), ("device", 1)])
@pytest.mark.parametrize("seconds", [10, 60, 300])
@pytest.mark.parametrize("start", [0.1, 0.6])
def test_a_leak_of_eight_hours_gives_hours_of_notice_once(key, limit, seconds, start):
    steps = 8 * 3600 // seconds
    leak = curve((1, start), (steps, limit), noise=0.005)
    [alert] = judge({f"hardware/{key}_memory_fraction": leak}, seconds=seconds)
    assert alert.firing
    assert (steps - alert.step) * seconds > 3.5 * 3600


def test_a_forecast_from_before_a_restart_goes_on_until_the_growth_stops():
    key, leak = "hardware/host_memory_fraction", curve((1, 0.5), (300, 0.8), (700, 0.8))
    [alert] = judge({key: leak[:100]}, seconds=60)
    health = configured()
    health.keep_firing(alert)
    for step, value in enumerate(leak[100:], 101):
        health.observe(step, {key: value}, step * 60 * 10**9)
    assert health.alerts == [alert]
    assert alert.resolved_step > 300
