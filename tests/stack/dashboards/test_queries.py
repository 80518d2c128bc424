"""Every query of every dashboard, against real Prometheus and the real server."""

import math

import pytest

from tests.stack.dashboards.grafana import BOARDS, View, panel, panels, samples
from tests.stack.dashboards.scene import ENDED, LIVE, ODD_KEY


def shown(scene, board, title, label="", **chosen):
    """The last value of each series of a panel's first query, by one label."""
    result = View(scene, board, **{"run": [LIVE]} | chosen).result(panel(board, title)["targets"][0])
    return {series["metric"].get(label): samples(series)[-1] for series in result}


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_returns_data(scene, name):
    view = View(scene, name, run=[LIVE, ENDED])
    assert LIVE in view.options["run"]
    assert all(view.options.values()), view.options
    asked = [(each, target) for each in panels(view.board) for target in each["targets"]]
    asked += [(each, each["target"]) for each in view.board["annotations"]["list"]]
    empty = [
        f"{owner.get('title') or owner['name']}: {view.fill(target['expr'])}"
        for owner, target in asked
        if not any(math.isfinite(value) for series in view.result(target, owner) for value in samples(series))
    ]
    assert not empty, "\n".join(empty)


def test_all_means_every_run(scene):
    result = View(scene, "runs").result(panel("runs", "Runs")["targets"][0])
    assert {series["metric"]["run"]: samples(series)[0] for series in result} == {LIVE: 5, ENDED: 1}


def test_the_overview_says_where_the_time_goes(scene):
    shares = shown(scene, "overview", "Where the time goes", "phase")
    assert set(shares) == {"step", "gen", "update_actor"}
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    assert shares["gen"] < shares["step"] < 1.2  # a scrape may fall between two of the server's updates


def test_the_overview_shows_only_its_run(scene):
    assert shown(scene, "overview", "Health", "run", run=[ENDED]) == {ENDED: 1}
    assert shown(scene, "overview", "Step", "run", run=[ENDED]) == {ENDED: 4}


def test_devices_come_from_the_run_or_from_an_exporter_on_its_host(scene):
    assert shown(scene, "overview", "Device utilisation") == {None: 0.75}
    assert shown(scene, "overview", "Device utilisation", run=[ENDED]) == {None: 1}


def test_a_key_stays_text(scene):
    for board in ("training", "compare"):
        assert list(shown(scene, board, "$key", "key", key=[ODD_KEY])) == [ODD_KEY]


def test_both_engines_share_a_panel(scene):
    assert shown(scene, "engines", "Requests running", "job") == {"vllm": 20, "sglang": 12}
    assert shown(scene, "engines", "Requests running", "job", replica=["1"]) == {"sglang": 12}


def test_no_rule_fails_or_fires(scene):
    rules = [rule for group in scene.prometheus("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert {rule["name"] for rule in rules if rule.get("state") == "firing"} == {"RlmonitorAlert"}
