"""Our maths, with the parameters picked from a verl configuration, against verl's `core_algos`."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rlmonitor.objectives import losses
from rlmonitor.objectives.advantages import Episodes, estimate
from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.objectives.run_config import pick_algorithm

pytestmark = [
    pytest.mark.trainer,
    pytest.mark.skipif("RL_VERL_PYTHON" not in os.environ, reason="RL_VERL_PYTHON names no interpreter with verl"),
]
TOLERANCE = {"rtol": 1e-5, "atol": 1e-5}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    output = tmp_path_factory.mktemp("verl") / "cases.json"
    subprocess.run([os.environ["RL_VERL_PYTHON"], Path(__file__).with_name("verl_reference.py"), output], check=True)
    cases = json.loads(output.read_text())
    return [({name: np.array(array) for name, array in case["inputs"].items()}, case) for case in cases]


def picked(algorithm, actor=None):
    result = pick_algorithm({"algorithm": algorithm, "actor_rollout_ref": {"actor": actor}}, load_algorithms())
    assert result.notes == []
    return result.algorithm.parameters


@pytest.mark.parametrize("suffix", ["", "+kl"])
@pytest.mark.parametrize(
    "name", ["grpo", "dr_grpo", "rloo", "gae", "reinforce_plus_plus", "reinforce_plus_plus_baseline", "gdpo"]
)
def test_advantages(cases, name, suffix):
    config = {"adv_estimator": name.removeprefix("dr_"), "norm_adv_by_std_in_grpo": name != "dr_grpo"}
    config |= {"gamma": 0.97, "lam": 0.9, "use_kl_in_reward": bool(suffix), "kl_ctrl": {"kl_coef": 0.05}}
    parameters = picked(config | {"gdpo_reward_keys": ["a", "b", "c"], "gdpo_reward_weights": [1, 0.5, 2]})
    for given, case in cases:
        episodes = Episodes(
            **{field: given[field] for field in ("group", "lengths", "mask", "components", "values")},
            scores=given["components"].sum(axis=1),
            weights=np.array(list(parameters.weights.values())),
            reward_kl=losses.kl(given["old"] - given["ref"], parameters.reward_kl_estimator, parameters.kl_limit),
        )
        np.testing.assert_allclose(estimate(episodes, parameters).final, case["advantages"][name + suffix], **TOLERANCE)


def test_each_loss_under_each_aggregation(cases):
    for given, case in cases:
        for name, expected in case["losses"].items():
            loss, mode = name.split()
            actor = {"clip_ratio_low": 0.1, "clip_ratio_high": 0.28, "clip_ratio_c": 2.5, "loss_agg_mode": mode}
            parameters = picked({"adv_estimator": "grpo"}, actor | {"policy_loss": {"loss_mode": loss}})
            mask = given["mask"]
            ratio = losses.ratios(given["new"] - given["old"], mask, parameters)
            objective = losses.surrogate(given["advantages"], ratio, given["new"], parameters).objective
            total = -(objective * losses.token_weights(mask, mask.sum(), len(mask), parameters)).sum()
            np.testing.assert_allclose(total, expected, err_msg=name, **TOLERANCE)


def test_kl_estimators(cases):
    for given, case in cases:
        for name, expected in case["kl"].items():
            np.testing.assert_allclose(losses.kl(given["new"] - given["ref"], name, 10), expected, **TOLERANCE)
