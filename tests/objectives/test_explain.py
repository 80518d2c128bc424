from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.objectives.explain import explain, token_arrays
from rlmonitor.objectives.quantities import BatchSize
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.schema.errors import BadInput

ALGORITHMS = load_algorithms().algorithms
COMPONENTS = [(1, 1, 0), (1, 0, 0), (0, 0, 1), (0, 0, 0)]
FUNCTIONS = {name: getattr(np, name) for name in ("exp", "sqrt", "mean", "sum", "clip")}
FUNCTIONS["std"] = lambda values: np.std(values, ddof=1)


def example(**per_token):
    return [
        to_rollout(
            {"reward": sum(rewards), "rewards": dict(zip("abc", rewards, strict=True)), "token_ids": [1] * length}
            | {name: [value] * length for name, value in per_token.items()}
        )
        for rewards, length in zip(COMPONENTS, (2, 4, 6, 8), strict=True)
    ]


def notes(explanation):
    return " ".join(note for card in explanation.cards for note in card.notes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("grpo", [1.2247, 0, 0, -1.2247]),
        ("dr_grpo", [1, 0, 0, -1]),
        ("rloo", [1.3333, 0, 0, -1.3333]),
        ("reinforce", [2, 1, 1, 0]),
        ("reinforce_plus_plus", [1.9789, 0.4567, 0.4567, -1.0655]),
        ("gdpo", [1.9517, 0.3337, 0.5504, -1.0676]),
    ],
)
def test_the_worked_example(name, expected):
    found = [explain(example(), member, 1, ALGORITHMS[name]).terms["A"].value for member in range(4)]
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ALGORITHMS)
@given(
    seed=st.integers(0, 10**6),
    ratio=st.none() | st.floats(0.1, 5),
    changes=st.fixed_dictionaries(
        {},
        optional={
            "kl_coef": st.just(0.1),
            "kl_estimator": st.sampled_from(["k1", "k2", "k3", "abs"]),
            "kl_times_ratio": st.just(True),
            "reward_kl_coef": st.just(0.05),
            "gamma": st.just(0.9),
            "lam": st.just(0.8),
            "whiten": st.just("rollouts"),
            "scale": st.sampled_from(["none", "batch_std"]),
            "aggregation": st.just("token-sum"),
        },
    ),
)
def test_each_formula_shown_gives_the_number_shown(name, seed, ratio, changes):
    random = np.random.default_rng(seed)
    group = [
        to_rollout(
            {"reward": random.normal(), "rewards": {"a": random.normal(), "b": random.normal()}}
            | {field: -random.exponential(size=6) for field in ("logprobs", "old_logprobs", "ref_logprobs", "values")}
            | {"action_mask": [1, 1, 0, 1, 1, 1]}
        )
        for _ in range(random.integers(2, 5))
    ]
    parameters = msgspec.structs.replace(ALGORITHMS[name].parameters, **changes)
    algorithm = msgspec.structs.replace(ALGORITHMS[name], parameters=parameters)
    token = int(random.choice([0, 1, 3, 5]))
    explanation = explain(group, 0, token, algorithm, ratio=ratio, batch=BatchSize(64, 999))
    values = {term: np.array(known.value, dtype=float) for term, known in explanation.terms.items()}
    assert all(np.isfinite(value).all() for value in values.values())
    for line in (line for card in explanation.cards for line in card.lines):
        ElementTree.fromstring(line.symbols)
        ElementTree.fromstring(line.numbers)
        result = eval(line.formula.rpartition("=")[2], FUNCTIONS, values)  # our own file, as an independent check
        assert result == pytest.approx(values[line.term], abs=1e-9), line.formula
    assert token_arrays(group, 0, algorithm, ratio=ratio).objective[token] == values["O"]


def test_the_ratio_is_taken_as_one_and_can_be_varied():
    group, grpo = example(old_logprobs=-1), ALGORITHMS["grpo"]
    assumed = explain(group, 0, 0, grpo)
    assert (assumed.terms["r"].value, assumed.ratio_from, assumed.branch) == (1, "assumption", "unclipped")
    assert "taken as 1" in notes(assumed) and "KL term is left out" in notes(assumed)
    cases = [(0, 1.5), (0, 0.5), (3, 0.5), (3, 1.5), (3, 4)]
    varied = [explain(group, member, 0, grpo, ratio=ratio) for member, ratio in cases]
    assert [each.branch for each in varied] == ["clipped", "unclipped", "clipped", "unclipped", "dual_clip"]
    assert [line.term for card in varied[0].cards for line in card.lines if line.won] == ["clipped"]
    measured = explain(example(old_logprobs=-1, logprobs=-0.9), 0, 0, grpo)
    assert (measured.ratio_from, measured.terms["r"].value) == ("record", pytest.approx(np.exp(0.1)))


def test_cards_link_from_the_rewards_to_the_aggregate():
    cards = explain(example(old_logprobs=-1, ref_logprobs=-2), 0, 0, ALGORITHMS["grpo"]).cards
    assert {card.id: card.inputs for card in cards} == {
        "rewards": [],
        "baseline": ["rewards"],
        "advantage": ["rewards", "baseline"],
        "ratio": [],
        "policy": ["advantage", "ratio"],
        "kl": [],
        "objective": ["policy", "kl"],
        "aggregate": ["objective"],
    }


def test_what_needs_the_batch_is_recorded_or_labelled():
    group, gdpo = example(advantages=0.25), ALGORITHMS["gdpo"]
    own = explain(group, 0, 0, gdpo, batch=BatchSize(64, 5000))
    assert (own.terms["A"].value, own.advantage_from, own.terms["N"].value) == (0.25, "record", 5000)
    assert "G_mean" not in own.terms
    compared = explain(group, 0, 0, gdpo, recorded=False)
    assert compared.terms["N"].value == 20
    assert "over these 4 rollouts alone" in notes(compared) and "only these 4 rollouts" in notes(compared)
    assert "does not give the advantage" in notes(explain(group, 0, 0, ALGORITHMS["grpo"]))


def test_no_number_is_invented():
    assert explain(example(), 0, 0, ALGORITHMS["ppo"]).terms["A"].value is None
    assert explain(example(), 0, 0, ALGORITHMS["reinforce"]).terms["J"].value is None
    arrays = token_arrays(example(), 0, ALGORITHMS["grpo"])
    assert (arrays.kl, arrays.gap, arrays.logprob) == (None, None, None)
    text_only = [to_rollout({"response": "a", "reward": reward}) for reward in (0, 1)]
    assert [card.id for card in explain(text_only, 0, 0, ALGORITHMS["grpo"]).cards][-1] == "advantage"
    cut = to_rollout({"reward": 1, "old_logprobs": [-1], "ref_logprobs": [-2], "length": 9, "cut": True})
    terms = explain([cut], 0, 0, ALGORITHMS["grpo"]).terms
    assert terms["O"].value is not None and terms["S"].value is None


def test_a_masked_token_adds_nothing():
    group = example()
    group[0].action_mask = np.array([False, True])
    explanation = explain(group, 0, 0, ALGORITHMS["grpo"])
    assert (explanation.terms["L_token"].value, explanation.terms["A"].value, explanation.branch) == (0, None, None)
    assert np.isnan(token_arrays(group, 0, ALGORITHMS["grpo"]).objective).tolist() == [True, False]


@pytest.mark.parametrize(("member", "token", "ratio"), [(4, 0, None), (0, 2, None), (0, -1, None), (0, 0, 0)])
def test_bad_positions_and_ratios_are_refused(member, token, ratio):
    with pytest.raises(BadInput):
        explain(example(), member, token, ALGORITHMS["grpo"], ratio=ratio)
