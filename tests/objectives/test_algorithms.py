from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.objectives.algorithms import _check, library, load_algorithms
from rlmonitor.objectives.explain import explain
from rlmonitor.objectives.formulas import Formula, symbol
from rlmonitor.objectives.run_config import pick_algorithm
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home

BUILT_IN = {"reinforce", "ppo", "grpo", "dr_grpo", "dapo", "gspo", "rloo", "reinforce_plus_plus", "gdpo"}


@pytest.fixture
def folder(home):
    (home / "algorithms").mkdir(parents=True)
    return home / "algorithms"


def with_card(line):
    return f"name: X\nparameters: {{}}\ncards: [{{id: extra, title: T, lines: [{line}]}}]"


def test_the_built_in_files_pass_the_checks_that_users_files_get():
    assert set(load_algorithms().algorithms) == BUILT_IN
    for card in library().cards:
        _check(card)


def test_a_dropped_file_adds_an_algorithm_with_its_own_card(folder):
    (folder / "mine.yaml").write_text(
        "\ufeffname: Mine\r\nparameters: {baseline: leave_one_out, std_epsilon: 1e-4}\r\n"
        "cards: [{id: ratio, title: My ratio, lines: [{formula: r}]}]"
    )
    catalogue = load_algorithms(Home())
    algorithm = pick_algorithm({"algorithm": "Mine"}, catalogue).algorithm
    group = [to_rollout({"reward": reward, "token_ids": [1]}) for reward in (1, 0)]
    explanation = explain(group, 0, 0, algorithm)
    assert explanation.terms["A"].value == pytest.approx(1 / (0.5**0.5 + 1e-4))
    assert (catalogue.refused, explanation.cards[3].title) == ([], "My ratio")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "Expected `object`"),
        ("name: [", "expected"),
        ("name: X", "missing required field `parameters`"),
        ("name: X\nparameters: {baseline: median}", "parameters.baseline"),
        ("name: X\nparameters: {clip: 1}", "unknown field `clip`"),
        ("name: X\nparameters: {baseline: critic, per_component: true}", "needs the baseline"),
        ("name: !!python/name:builtins.len", "constructor"),
        (with_card("{formula: A = sigmaa}"), "Did you mean `sigma`"),
        (with_card("{formula: A = R.real}"), "holds only terms"),
        (with_card("{formula: A = print(R)}"), "holds only terms"),
        (with_card("{formula: A = R +}"), "not well formed"),
        (with_card("{formula: A, when: {ratio: word}}"), "the condition `ratio`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(folder, content, cause):
    (folder / "bad.yaml").write_text(content)
    catalogue = load_algorithms(Home())
    assert set(catalogue.algorithms) == BUILT_IN
    assert "bad.yaml" in catalogue.refused[0] and cause in catalogue.refused[0]


@given(st.lists(st.sampled_from([*"R1+-*/(),'<>& ", "**", "min(", "<b>", "1e999"]), max_size=9))
def test_a_formula_is_refused_or_gives_only_mathml(parts):
    try:
        markup = Formula("A = " + "".join(parts)).mathml(symbol)
    except BadInput:
        return
    assert {node.tag for node in ElementTree.fromstring(markup).iter()} <= {
        "mrow",
        "mi",
        "mn",
        "mo",
        "mfrac",
        "msup",
        "mtext",
    }


def test_brackets_keep_the_meaning():
    text = "".join(ElementTree.fromstring(Formula("A = -(a + b) * (c - (d - e)) ** 2").mathml(symbol)).itertext())
    assert text == "(−(a+b))·(c−(d−e))2"


def verl(estimator="grpo", algorithm=None, **actor):
    return {"algorithm": {"adv_estimator": estimator, **(algorithm or {})}, "actor_rollout_ref": {"actor": actor}}


@pytest.mark.parametrize(
    ("config", "name", "expected", "note"),
    [
        (verl("gae", {"lam": 0.95}), "ppo", {"lam": 0.95, "kl_coef": 0}, ""),
        (verl(use_kl_loss=True, kl_loss_type="low_var_kl+"), "grpo", {"kl_coef": 0.001, "kl_estimator": "k3"}, ""),
        (verl(clip_ratio=0.1, clip_ratio_low=None, clip_ratio_high=0.28), "dapo", {"clip_low": 0.1}, ""),
        (verl(algorithm={"norm_adv_by_std_in_grpo": False}), "dr_grpo", {"aggregation": "token-mean"}, ""),
        (verl(policy_loss={"loss_mode": "gspo"}), "gspo", {"dual_clip": None, "clip_low": 0.2}, ""),
        (verl(policy_loss={"loss_mode": "cispo"}), "grpo", {}, "policy loss cispo"),
        ({"algorithm.adv_estimator": "rloo"}, "rloo", {}, ""),
        (verl("remax"), "grpo", {}, "remax, which has no algorithm file"),
        (verl(loss_agg_mode="new"), "grpo", {}, "can't be used"),
        ({"num_generations": 8, "beta": 0.04}, "grpo", {"std_epsilon": 1e-4, "dual_clip": None, "kl_coef": 0.04}, ""),
        (
            {"num_generations": 8, "multi_objective_aggregation": "normalize_then_sum"},
            "gdpo",
            {"whiten": "rollouts"},
            "",
        ),
        (
            {"num_generations": 8, "normalize_advantages": False, "beta": 0.05},
            "rloo",
            {"reward_kl_coef": 0.05},
            "product",
        ),
        ({"algorithm": "Dr.GRPO", "hparams": {"clip_eps": [0.1, 0.3]}}, "dr_grpo", {"clip_high": 0.3}, ""),
        (
            {"algorithm": {"adv_estimator": "grpo", "rollout_correction": {"score_centering": True}}},
            "grpo",
            {},
            "score centering",
        ),
        ({"algorithm": "REINFORCE++"}, "reinforce_plus_plus", {}, ""),
        ({}, "grpo", {}, "names no algorithm"),
    ],
)
def test_the_configuration_picks_the_algorithm(config, name, expected, note):
    algorithm, notes = pick_algorithm(config, load_algorithms())
    assert (algorithm.id, {field: getattr(algorithm.parameters, field) for field in expected}) == (name, expected)
    assert note in " ".join(notes) and bool(notes) == bool(note)
