"""Grafana's second datasource."""

import json
import time

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Heartbeat, Phase
from rlmonitor.server.datasource.activities import ACTIVITIES, code_of
from rlmonitor.server.datasource.answer import MOST_POINTS, MOST_SERIES
from rlmonitor.server.datasource.changes import NS_PER_MS, Spans
from rlmonitor.server.datasource.selectors import parse_selector
from tests.support.made_runs import MadeRun

ODD = """o'neil/a "b" \\n},é+&"""


@pytest.fixture(scope="module")
def store(module_server):
    return module_server


def made(store, name):
    """It starts on a whole second."""
    run = MadeRun(store, name)
    run.origin_ns -= run.origin_ns % 10**9
    return run


def ask(store, path, status=200, **form):
    response = store.http.post(f"/grafana/api/v1/{path}", data=form)
    assert response.status_code == status, response.text
    return response.json()


def by_step(store, selector, label):
    result = ask(store, "query_range", query=selector, start=1.8e9, end=1.8e9 + 60, step=15)["data"]["result"]
    return {series["metric"][label]: series["values"] for series in result}


def changes(store, run, selector, start, end):
    """By labels, with times in seconds from the run's start."""
    origin = run.origin_ns // 10**9
    reply = ask(store, "query", query=f"{selector}[{end - start}s]", time=origin + end)
    return {
        " ".join(value for name, value in series["metric"].items() if name in ("lane", "phase")): [
            (round(moment - origin, 3), int(value)) for moment, value in series["values"]
        ]
        for series in reply["data"]["result"]
    }, reply["warnings"]


def values_of(store, label, selector):
    return store.http.get(f"/grafana/api/v1/label/{label}/values", params={"match[]": selector}).json()["data"]


def test_grafanas_health_check_needs_the_token(store):
    assert ask(store, "query", query="1+1", time=4)["data"] == {"resultType": "scalar", "result": [4, "2"]}
    assert httpx.get(f"{store.url}/grafana/api/v1/query?query=1%2B1", trust_env=False).status_code == 401


def test_steps_stand_for_seconds_whatever_the_range(store):
    made(store, ODD).log([0, 1, 5], [1, 2, 3], {"critic/score/mean": [0.5, np.nan, -np.inf], "x": [1, 2, 3]})
    made(store, "steps/trl").log([2], [1], {"reward": [0.25]})
    odd = [[0, "0.5"], [1, "NaN"], [5, "-Inf"]]
    assert by_step(store, f'step_scalar{{run={json.dumps(ODD)}, key!="x"}}', "key") == {"critic/score/mean": odd}
    both = by_step(store, 'step_signal{run=~"o.*|steps/trl", signal="reward"}', "run")
    assert both == {ODD: odd, "steps/trl": [[2, "0.25"]]}
    assert by_step(store, 'step_scalar{run="no/such"}', "run") == {}
    assert by_step(store, 'step_scalar{lane="driver"}', "run") == {}


def test_a_long_series_is_thinned_and_keeps_its_spike(store):
    values = np.zeros(20_000)
    values[12_345] = 9
    made(store, "steps/long").log(range(20_000), [1] * 20_000, {"loss": values})
    points = by_step(store, 'step_scalar{run="steps/long"}', "key")["loss"]
    assert len(points) <= MOST_POINTS
    assert [12_345, "9.0"] in points
    assert points[-1][0] == 19_999


def test_too_many_series_are_cut_with_a_warning(store):
    made(store, "steps/wide").log([1], [1], {f"key_{number}": [1] for number in range(MOST_SERIES + 1)})
    reply = ask(store, "query", query='step_scalar{run="steps/wide"}')
    assert len(reply["data"]["result"]) == MOST_SERIES
    assert "Only the first 512" in reply["warnings"][0]
    assert len(values_of(store, "key", 'step_scalar{run="steps/wide"}')) == MOST_SERIES + 1


def test_lanes_change_to_the_millisecond(store):
    run = made(store, "lanes/exact")
    run.phase("rank_10", "actor_update", 20, 20.04)
    run.phase("rank_2", "actor_update", 20, 219)
    run.phase("driver", "gen", 5, 15, run.phase("driver", "step", 5, 30))
    run.phase("replica_0", "vllm_generate", 11, 14)
    run.phase("replica_0", "vllm_generate", 12, 15)
    run.phase("rank_3", "actor_update", 1, 2)
    run.flush()
    step, gen, update = map(code_of, ("step", "gen", "actor_update"))
    lanes, warnings = changes(store, run, 'lane_activity{run="lanes/exact"}', 10, 100)
    assert list(lanes.items()) == [
        ("driver", [(10, gen), (15, step), (30, 0)]),
        ("rank_2", [(10, 0), (20, update)]),
        ("rank_10", [(10, 0), (20, update), (20.04, 0)]),
        ("replica_0", [(10, 0), (11, gen), (15, 0)]),
    ]
    assert not warnings
    counts, _ = changes(store, run, 'phases_open{run="lanes/exact", lane!~"rank.*", phase!="step"}', 10, 100)
    assert counts == {
        "driver gen": [(10, 1), (15, 0)],
        "replica_0 vllm_generate": [(10, 0), (11, 1), (12, 2), (14, 1), (15, 0)],
    }
    assert values_of(store, "phase", 'phases_open{run="lanes/exact", lane="driver"}') == ["gen", "step"]
    assert "lanes/exact" in values_of(store, "run", "lane_activity")


def test_a_phase_that_has_never_ended_is_shown(store):
    run = made(store, "lanes/hung")
    hung = Phase(1, 0, "rank_0", "all_reduce", run.at(5))
    run.send(heartbeat=Heartbeat(time_ns=time.time_ns(), open_phases=[hung]))
    assert changes(store, run, 'phases_open{run="lanes/hung"}', 0, 60)[0] == {"rank_0 all_reduce": [(0, 0), (5, 1)]}


def test_a_dense_lane_is_sampled_until_one_zooms_in(store):
    run = made(store, "lanes/dense")
    for number in range(3000):
        run.phase("agent", "tool", number / 10, number / 10 + 0.05)
    run.flush()
    lanes, warnings = changes(store, run, 'lane_activity{run="lanes/dense"}', 0, 3000)
    assert 1000 < len(lanes["agent"]) <= MOST_POINTS
    assert lanes["agent"][-1][1] == 0
    assert "Zoom in" in warnings[0]
    lanes, warnings = changes(store, run, 'lane_activity{run="lanes/dense"}', 10, 20)
    assert (len(lanes["agent"]), warnings) == (201, [])


def test_the_query_editor_is_answered(store):
    made(store, "editor/run").log([1], [1], {"loss": [1]})
    assert values_of(store, "__name__", '{__name__=~"step.*"}') == ["step_scalar", "step_signal"]
    assert ask(store, "labels", **{"match[]": "phases_open"})["data"] == ["__name__", "lane", "phase", "run"]
    assert ask(store, "series", **{"match[]": '{run="editor/run"}'})["data"] == [
        {"__name__": "step_scalar", "run": "editor/run", "key": "loss"},
        {"__name__": "step_signal", "run": "editor/run", "signal": "loss"},
    ]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({}, "one plain selector"),
        ({"query": "rate(step_scalar[5m])"}, "use the Prometheus datasource"),
        ({"query": 'step_scalar{run="a"b"}'}, "one plain selector"),
        ({"query": "rl_reward"}, "only step_scalar, step_signal"),
        ({"query": 'step_scalar{key=~"("}'}, "the pattern for key"),
        ({"query": r'step_scalar{key=~"a\.b"}'}, "backslashes"),
        ({"query": "step_scalar", "start": "yesterday"}, "start must be Unix seconds"),
        ({"query": "step_scalar", "end": "nan"}, "end must be Unix seconds"),
        ({"query": "step_scalar", "start": 2, "end": 1}, "before the start"),
    ],
)
def test_a_bad_request_is_refused_as_prometheus_would(store, form, cause):
    reply = ask(store, "query_range", 400, **form)
    assert (reply["status"], reply["errorType"]) == ("error", "bad_data")
    assert cause in reply["error"]


@given(st.text(), st.text())
def test_a_quoted_value_matches_itself_alone(value, other):
    selector = parse_selector(f"m{{ label = {json.dumps(value, ensure_ascii=False)}, }} [1m30s]")
    assert selector.among("label", [value, other]) == [each for each in (value, other) if each == value]
    assert selector.range_seconds == 90


@pytest.mark.parametrize("literal", [r'"é\\"', r"'\xc3\xa9\134'", r'"\u00e9\\"', "`é\\`"])
def test_promqls_ways_to_spell_a_string(literal):
    assert parse_selector(f"{{label={literal}}}").among("label", ["é\\", "é"]) == ["é\\"]


@given(st.text("""m{}"'`\\=~!,[]1su (""", max_size=20))
def test_any_text_is_a_selector_or_bad_input(text):
    try:
        assert parse_selector("m{a=" + text).matchers
    except BadInput as error:
        assert str(error)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 15)), min_size=1, max_size=12, unique=True))
def test_changes_give_the_state_at_every_millisecond(phases):
    starts, lengths = np.array(phases).T
    spans = Spans(starts * NS_PER_MS, (starts + lengths) * NS_PER_MS, (10, 35), most=100)
    innermost, counts = spans.innermost(np.arange(len(phases)) + 1), spans.open_at_once()
    for moment in range(10, 36):
        inside = [
            (start, -size, code) for code, (start, size) in enumerate(phases, 1) if start <= moment < start + size
        ]
        for found, expected in ((innermost, max(inside, default=[0])[-1]), (counts, len(inside))):
            assert found.values[np.searchsorted(found.times_ms, moment, "right") - 1] == expected


@pytest.mark.parametrize(
    ("activity", "names"),
    {
        "generation": "gen generate_async generate_sequences vllm_generate",
        "forward pass": "old_log_prob ref values actor_compute_log_prob",
        "update": "update_actor actor_update train_batch backward",
        "weight sync": "update_weights sync_rollout_weights",
        "reward": "reward compute_score adv",
        "validation": "testing evaluate",
        "tools": "tool_calls",
        "step": "step",
        "start-up": "startup init_workers load_checkpoint",
        "other": "agent_loop prefetch",
    }.items(),
)
def test_phases_are_told_by_their_names(activity, names):
    assert {ACTIVITIES[code_of(name) - 1].title for name in names.split()} == {activity}
