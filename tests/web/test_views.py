"""The maths behind the pages, through the API where it has one."""

import base64
import math
from itertools import combinations, count

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.runs import RunSummary
from rlmonitor.store.series import Series
from rlmonitor.views.comparison import differences
from rlmonitor.views.curves import curve, within
from rlmonitor.views.health import judge
from rlmonitor.views.overview import signal_panels
from rlmonitor.views.timeline.breakdown import covered_ns
from rlmonitor.views.timeline.fleet import MOST_LANES, choose_rows
from rlmonitor.views.timeline.lanes import matches
from tests.support.made_runs import MadeRun, agent_step

INTERVALS = st.lists(st.tuples(st.integers(0, 100), st.integers(0, 60)), max_size=30)
NUMBERS = count()


def series_of(values):
    steps = np.arange(len(values))
    return Series(steps, steps * 10**9, np.array(values, float))


@given(st.lists(st.floats(), min_size=1, max_size=200), st.integers(4, 40))
def test_a_curve_keeps_the_extremes_and_names_what_is_not_finite(values, points):
    drawn = curve(series_of(values), points)
    assert len(drawn.steps) <= points and len(drawn.means) in (0, len(drawn.steps))
    assert set(drawn.nonfinite) == {place for place, value in enumerate(drawn.values) if not math.isfinite(value)}
    assert set(drawn.nonfinite.values()) <= {"NaN", "+Inf", "-Inf"}
    assert bool(drawn.nonfinite) == (not np.isfinite(values).all())
    if not drawn.nonfinite:
        assert (min(drawn.values), max(drawn.values)) == (min(values), max(values))


def test_smoothing_gets_means_and_not_spikes():
    drawn = curve(series_of([100 * (step % 100 == 50) for step in range(10_000)]), 100)
    assert max(drawn.values) == 100 and set(drawn.means) == {1}


def test_a_range_reaches_one_point_past_its_edges():
    assert within(series_of(range(10)), "step", 3, 5).steps.tolist() == [2, 3, 4, 5, 6]
    assert within(series_of(range(10)), "time", 7500, 99_000).steps.tolist() == [7, 8, 9]


@given(INTERVALS)
def test_the_union_of_intervals(intervals):
    starts, lengths = np.array(intervals, np.int64).reshape(-1, 2).T
    moments = {moment for start, length in intervals for moment in range(start, start + length)}
    assert covered_ns(starts, starts + lengths) == len(moments)


@settings(max_examples=10)
@given(INTERVALS.filter(lambda intervals: any(length and start < 90 < start + length for start, length in intervals)))
@example([(start % 97, start % 13) for start in range(200)])  # so many that the edges in a bin are merged
def test_a_fleets_band_is_the_mean_number_of_open_phases(site, intervals):
    run = MadeRun(site, f"views/band-{next(NUMBERS)}")
    for lane in range(70):
        for start, length in intervals:
            run.phase(f"rank_{lane}", "work", start, start + length)
    run.end()
    (fleet,) = site.get("timeline", run=run.job.run, start_ns=run.at(20), end_ns=run.at(120), bins=10)["lanes"]
    (band,) = fleet["bands"]
    overlaps = [
        sum(max(0, min(start + length, edge + 10) - max(start, edge)) for start, length in intervals)
        for edge in range(20, 120, 10)
    ]
    levels = np.frombuffer(base64.b64decode(band["levels"]), np.uint8) * band["peak"] / 254
    assert levels == pytest.approx(np.array(overlaps) * 7, abs=band["peak"] / 200)


@settings(max_examples=10)
@given(INTERVALS, st.randoms())
def test_a_chrome_trace_has_every_phase_and_nests_only_children(site, intervals, random):
    run, parents = MadeRun(site, f"views/chrome-{next(NUMBERS)}"), [0]
    for start, length in intervals:
        parents.append(run.phase("agent_0", "work", start, start + length + 1, random.choice(parents), n=len(parents)))
    lineage = {0: set()}
    for phase in run.phases:
        lineage[phase.id] = {phase.parent} | lineage[phase.parent]
    run.end()
    events = [each for each in site.get("timeline/chrome", run=run.job.run)["traceEvents"] if each["ph"] == "X"]
    assert sorted(each["dur"] for each in events) == sorted((length + 1) * 1e6 for _, length in intervals)
    for outer, inner in combinations(sorted(events, key=lambda each: (each["ts"], each["args"]["n"])), 2):
        if outer["tid"] == inner["tid"] and inner["ts"] < outer["ts"] + outer["dur"]:
            assert inner["ts"] + inner["dur"] <= outer["ts"] + outer["dur"]
            assert outer["args"]["n"] in lineage[inner["args"]["n"]]


def test_phases_are_exact_to_the_millisecond_and_keep_their_errors(site):
    run = MadeRun(site, "views/exact")
    run.phase("rank_10", "save", 1.001, 1.003, error="disk full")
    run.phase("rank_2", "save", 1, 2)
    run.end()
    view = site.get("timeline", run="views/exact")
    assert [lane["name"] for lane in view["lanes"]] == ["rank_2", "rank_10"]
    ((_, start, end, *_, error),) = view["lanes"][1]["spans"]
    assert (start - run.origin_ns / 1e6, end - start, error) == (
        pytest.approx(1001, abs=0.01),
        pytest.approx(2, abs=0.01),
        "disk full",
    )


def test_many_lanes_become_a_summary_and_its_outliers(site):
    run = MadeRun(site, "views/fleet")
    agent_step(run, 0, ranks=200, slow_rank=137)
    run.end()
    lanes = {lane["name"]: lane["note"] for lane in site.get("timeline", run="views/fleet")["lanes"]}
    assert list(lanes) == ["driver", "agent_0", "agent_1", "rank", "rank_137"]
    assert (lanes["rank"], lanes["rank_137"]) == ("200 lanes", "3.0 s in update_actor, median 1.5 s")
    filtered = site.get("timeline", run="views/fleet", lanes="RANK_1, driver")["lanes"]
    assert [lane["name"] for lane in filtered] == ["driver", "rank_1"]


def test_lanes_of_many_roles_are_all_counted():
    lanes = ["".join(letters) for letters in combinations("abcdefghijklmnopqrst", 2)]
    rows = choose_rows(range(len(lanes)), lanes, ["work"], np.ones((len(lanes), 1)))
    assert len(rows) == MOST_LANES and sorted(lane for row in rows for lane in row.lanes) == list(range(len(lanes)))
    assert matches("anything", " , ")


def test_where_the_time_went(site, agents):
    step = site.get("timeline/step", run="made/agents", at_ns=agents.at(25))
    found = step["breakdown"]
    assert (step["previous"], step["step"], step["next"]) == (2, 3, 4)
    assert {each["name"]: each["seconds"] for each in found["shares"]} == pytest.approx(
        {"gen": 6, "reward": 0.5, "update_actor": 3}
    )
    assert found["outside_seconds"] == pytest.approx(0.5)
    tail = found["tails"][0]
    assert (tail["name"], tail["count"]) == ("trajectory", 10) and 3 <= tail["waiting_seconds"] <= 5
    assert step["idle"] == {"share": pytest.approx(0.4, abs=0.01), "devices": 2}
    assert site.get("timeline/step", run="made/agents", step=100)["idle"] is None


def test_a_step_without_a_phase_of_its_own_runs_from_one_logging_to_the_next(site):
    first = MadeRun(site, "views/resumed", seconds_ago=900)
    first.log([1, 2], [5, 9], {"reward": [0, 0]})
    run = MadeRun(site, "views/resumed", seconds_ago=600)
    run.log([3, 4], [4, 10], {"reward": [0, 0]})
    whole = run.phase("driver", "fit", 0, 11)
    run.phase("driver", "gen", 3, 7, whole)
    run.end()
    third, fourth = (site.get("timeline/step", run="views/resumed", step=step) for step in (3, 4))
    assert third["range"] == pytest.approx([run.at(0) / 1e6, run.at(4) / 1e6], abs=0.01)
    assert fourth["breakdown"]["shares"] == [{"name": "gen", "seconds": pytest.approx(3)}]


def test_a_tool_call_leads_to_its_whole_trajectory(site, agents):
    call = site.get("phases", run="made/agents", name="tool_call")[0]
    trace = site.get(
        "timeline/trace", run="made/agents", **{name: call[name] for name in ("process", "id", "start_ns", "end_ns")}
    )
    assert [each["name"] for each in trace["phases"]] == ["trajectory", *["generate", "tool_call"] * 2]
    assert site.http.get("/api/v1/timeline?run=made/agents&start_ns=5&end_ns=5").status_code == 400


def test_differences_tell_unset_from_null_and_not_one_from_one_point_zero():
    found = differences([{"a": {"b": 1, "c": None}, "d": [1]}, {"a": {"b": 1.0}, "d": [2]}])
    assert [(each.setting, each.values) for each in found] == [("a.c", ["null", None]), ("d", ["[1]", "[2]"])]


def alert(severity, **fields):
    return Alert(name="stall", severity=severity, step=5, summary=f"A {severity} thing.", **{"attempt": 2, **fields})


@pytest.mark.parametrize(
    ("summary", "alerts", "level", "said"),
    [
        ({}, [], "good", "is at step 9, and no alert is firing"),
        ({"step": None}, [], "unknown", "has not logged a step"),
        ({"reward_key": None}, [], "unknown", "learning is not judged"),
        ({}, [alert("warning"), alert("critical")], "critical", "A critical thing. 1 more"),
        ({}, [alert("critical", firing=False, ending="recovered")], "good", "1 earlier alert is over"),
        ({"state": "finished"}, [alert("critical", firing=False, ending="run ended")], "critical", "A critical"),
        ({}, [alert("critical", firing=False, ending="run ended", attempt=1)], "good", "no alert is firing"),
        ({"state": "lost", "reason": "its host died"}, [], "critical", "was lost at step 9: its host died."),
    ],
)
def test_the_health_sentence(summary, alerts, level, said):
    health = judge(RunSummary(**{"run": "a/b", "step": 9, "reward_key": "reward", **summary}), 2, alerts)
    assert health.level == level and said in health.sentence


def test_a_component_that_the_trainer_logs_is_drawn_once():
    keys = ["rewards/format/mean", "rollouts/component/format/mean", "rollouts/component/length/mean"]
    (panel,) = signal_panels(keys, None)
    assert [line.key for line in panel.lines] == [keys[0], keys[2]]
