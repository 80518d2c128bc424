import json
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.profiles.experts import analyse_experts, forward_layers
from rlmonitor.profiles.sources import Selection
from rlmonitor.schema.errors import BadInput
from tests.profiles.files import group_list, write


def dump(root, vectors, **where):
    for call, vector in enumerate(vectors):
        group_list(root, vector, call, **where)


def test_a_heatmap_and_its_figures(tmp_path):
    dump(tmp_path, [[10, 30, 0, 40]] * 9 + [[20] * 4] * 3, step=4, rank=2)
    result = analyse_experts(tmp_path)
    (heatmap,) = result.heatmaps
    assert (result.encoding, result.ambiguous, result.notes) == ("counts", False, [])
    assert (heatmap.role, heatmap.rank, heatmap.step, heatmap.calls) == ("actor_update", 2, 4, 12)
    assert (heatmap.tokens, heatmap.imbalance) == ([[10, 30, 0, 40], [20] * 4], [2, 1])
    assert (heatmap.mean_imbalance, heatmap.worst_imbalance, heatmap.unused_share) == (1.5, 2, 1 / 8)
    assert [(hot.layer, hot.expert, hot.tokens) for hot in heatmap.hottest] == [(0, 3, 40), (0, 1, 30)]


def test_one_decrease_anywhere_proves_counts_whatever_the_filter(tmp_path):
    dump(tmp_path, [[1, 2, 3]], rank=0)
    dump(tmp_path, [[3, 2, 1]], rank=1)
    result = analyse_experts(tmp_path, Selection(ranks={0}))
    assert (result.encoding, result.ambiguous, result.heatmaps[0].tokens) == ("counts", False, [[1, 2, 3]])
    with pytest.raises(BadInput, match="decreases"):
        analyse_experts(tmp_path, encoding="totals")


def test_many_rising_values_are_running_totals(tmp_path):
    counts = [[5, 1, 9, 2, 7, 3, 8, 4], [2, 8, 1, 6, 3, 9, 4, 6]]
    dump(tmp_path, [list(accumulate(layer)) for layer in counts])
    result = analyse_experts(tmp_path)
    assert (result.encoding, result.ambiguous, result.heatmaps[0].tokens) == ("totals", False, counts)
    dump(tmp_path, counts, role="rollout")
    assert "--role actor_update --group-list totals" in analyse_experts(tmp_path).notes[0]


def test_a_few_rising_values_are_ambiguous_until_the_flag_settles_it(tmp_path, profile):
    dump(tmp_path, [[10, 30, 60]])
    run = profile("experts", tmp_path)
    assert "ambiguous" in run.err
    assert "--group-list counts" in run.err
    for encoding, tokens in ("counts", [10, 30, 60]), ("totals", [10, 20, 30]):
        result = json.loads(profile("experts", tmp_path, "--group-list", encoding, "--json").out)
        assert (result["ambiguous"], result["heatmaps"][0]["tokens"]) == (False, [tokens])


def test_pairs_of_expert_and_count(tmp_path):
    group_list(tmp_path, [2, 7, 0, 5], shape=[2, 2])
    assert analyse_experts(tmp_path).heatmaps[0].tokens == [[5, 0, 7]]


@given(st.integers(1, 6), st.integers(1, 3), st.integers(1, 3), st.booleans())
def test_layers_are_counted_once_with_or_without_recomputation(layers, per_layer, batches, recompute):
    forward = [[(batch, layer) for layer in range(layers)] for batch in range(batches)]
    calls = [vector for batch in forward for vector in batch + batch[::-1] * recompute for _ in range(per_layer)]
    assert forward_layers(calls) == [vector for batch in forward for vector in batch]


def test_micro_batches_add_up_when_the_layers_are_given(tmp_path):
    dump(tmp_path, [[2, 1], [4, 3], [20, 10], [40, 30]])
    assert analyse_experts(tmp_path, layers=2).heatmaps[0].tokens == [[22, 11], [44, 33]]
    with pytest.raises(BadInput, match="not a multiple"):
        analyse_experts(tmp_path, layers=3)


def test_other_pickles_are_not_run_and_damaged_files_are_skipped(tmp_path):
    dump(tmp_path, [[3, 1]])
    group_list(tmp_path, [1], call=1, pickled=f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    short = group_list(tmp_path, [1], call=2)
    write(short, short.read_bytes()[:100])
    group_list(tmp_path, [1, 2], call=3, shape=[9, 2])
    result = analyse_experts(tmp_path)
    assert result.heatmaps[0].tokens == [[3, 1]]
    assert [file.reason.split()[0] for file in result.skipped] == ["not", "truncated,", "damaged:"]
    assert not (tmp_path / "ran").exists()
