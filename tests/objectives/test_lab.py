import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.objectives.lab import EXAMPLE, LabRow, LabTable, compare, table_of, weights_behind
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.schema.errors import BadInput


def table(rows, weights=(1, 1)):
    return LabTable(components=["a", "b"], weights=list(weights), rows=[LabRow(rewards=list(row)) for row in rows])


def test_the_example_shows_what_summing_hides():
    result = compare(EXAMPLE)
    assert [row.grpo for row in result.rows] == pytest.approx([1.2247, 0, 0, -1.2247], abs=1e-4)
    assert [row.gdpo for row in result.rows] == pytest.approx([1.8660, -0.1340, 0.1340, -1.8660], abs=1e-4)
    assert [row.gdpo_whitened for row in result.rows] == pytest.approx([1.9517, 0.3337, 0.5504, -1.0676], abs=1e-4)
    [finding] = result.findings
    assert (finding.kind, finding.better, finding.worse) == ("tied", 2, 1) and "brief" in finding.text


def test_a_large_component_can_reverse_the_order_and_weights_change_it():
    rows = [(10, 0), (8, 1), (0, 0)]
    assert [(each.kind, each.better, each.worse) for each in compare(table(rows)).findings] == [("reversed", 1, 0)]
    assert compare(table(rows, (1, 0))).findings == []


@given(st.lists(st.tuples(*[st.none() | st.sampled_from([0, 0.1, 1, -3])] * 2), min_size=1, max_size=8))
def test_per_group_gdpo_is_centred_and_ignores_a_components_scale(rows):
    gdpo = [row.gdpo for row in compare(table(rows)).rows]
    scaled = compare(table([(a and a * 100, b) for a, b in rows]))
    assert sum(gdpo) == pytest.approx(0, abs=1e-9)
    assert [row.gdpo for row in scaled.rows] == pytest.approx(gdpo, abs=1e-9)


def test_opens_on_a_real_group():
    group = [to_rollout({"rewards": {"a": 1, "b": 2}, "action_mask": [1, 0, 1]}), to_rollout({"rewards": {"b": 3}})]
    assert table_of(group).rows == [LabRow(rewards=[1, 2], length=2), LabRow(rewards=[None, 3])]
    assert (table_of(group, {"b": 0.5}).components, table_of(group, {"b": 0.5}).weights) == (["b"], [0.5])
    assert table_of([to_rollout({"reward": 1})]).components == ["reward"]


@pytest.mark.parametrize("bad", [table([(1,)]), table([]), table([(1, float("inf"))]), table([(1, 1)], (1,))])
def test_a_bad_table_is_refused(bad):
    with pytest.raises(BadInput):
        compare(bad)


def test_weights_are_recovered_only_where_the_rewards_prove_them():
    cells = [[1, 0], [0.25, 1], [0.5, 0.75], [1, 1]]
    table = LabTable(components=["a", "b"], weights=[1, 1], rows=[LabRow(rewards=row) for row in cells])
    assert weights_behind(table, [a + b for a, b in cells]) == [1, 1]
    assert weights_behind(table, [0.8 * a + 0.2 * b for a, b in cells]) == [0.8, 0.2]
    assert weights_behind(table, [a for a, _ in cells]) == [1, 0]
    assert weights_behind(table, [a * b for a, b in cells]) is None
    assert weights_behind(table, [0.3, 0.9, None, None]) is None
