import json
import subprocess
from contextlib import ExitStack

import httpx
import pytest
import yaml

from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from rlmonitor.stack import health
from rlmonitor.stack.children import Children
from rlmonitor.stack.configs.assets import asset_files
from rlmonitor.stack.configs.wiring import ASSETS
from rlmonitor.stack.plan import prepare
from rlmonitor.stack.programs import ALERTMANAGER, GRAFANA, find_binary
from tests.stack.stand_ins import configure, web_server
from tests.support.stack import Stack, require
from tests.support.waiting import free_port, wait_until

REAL_HOME = Home("~/.rlmonitor")
PAGER = {"name": "pager"}


def written(home, name, **stack):
    require("prometheus")
    configure(home, stack=stack)
    with ExitStack() as held:
        prepare(Home(), load_settings(Home()), held)
    return home / "stack/config" / name


@pytest.mark.parametrize(
    ("alertmanager", "ours", "others"),
    [
        ({}, "rlmonitor-discard", "rlmonitor"),
        ({"receivers": [PAGER, {"name": "chat"}]}, "pager,chat", "rlmonitor,pager,chat"),
        ({"receivers": [PAGER], "routes": [{"receiver": "pager", "matchers": ["alert=stall"]}]}, "pager", "rlmonitor"),
        ({"routes": [{"group_wait": "1s"}]}, "rlmonitor-discard", "rlmonitor,rlmonitor-discard"),
    ],
)
def test_our_own_alerts_never_come_back(home, alertmanager, ours, others):
    path = written(home, "alertmanager.yml", alertmanager=alertmanager)
    command = [require("amtool"), "config", "routes", "test", f"--config.file={path}"]
    for labels, receivers in [(["alertname=RlmonitorAlert", "alert=stall"], ours), (["alertname=EngineDown"], others)]:
        assert subprocess.check_output([*command, *labels], text=True).strip() == receivers


def test_alertmanager_tells_the_server_of_firing_and_resolved_alerts_with_the_token(home):
    require("alertmanager", "prometheus-alertmanager")
    with web_server() as server, ExitStack() as held:
        off = {"enabled": False}
        stack = {"prometheus": off, "grafana": off, "alertmanager": {"port": free_port()}}
        configure(home, port=int(server.address.partition(":")[2]), stack=stack)
        [launch] = prepare(Home(), load_settings(Home()), held).launches
        held.enter_context(Children(Home())).start(launch.command, launch.environment)
        wait_until(lambda: health.is_ready(Home(), ALERTMANAGER, launch.url))
        login = ("admin", Home().secret("alertmanager-password"))

        def post(**fields):
            alerts = [{"labels": {"alertname": name}, **fields} for name in ("RlmonitorAlert", "EngineDown")]
            httpx.post(f"{launch.url}/api/v2/alerts", json=alerts, auth=login, trust_env=False).raise_for_status()

        def heard():
            return [(each["labels"]["alertname"], each["status"]) for each in server.alerts("/api/v1/alertmanager")]

        post()
        wait_until(heard)
        post(startsAt="2020-01-01T00:00:00Z", endsAt="2020-01-01T00:01:00Z")
        wait_until(lambda: ("EngineDown", "resolved") in heard())
    assert set(heard()) == {("EngineDown", "firing"), ("EngineDown", "resolved")}
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {Home().token()}"}


def test_prometheus_can_use_the_sites_alertmanager_alone(home):
    theirs = [{"static_configs": [{"targets": ["127.0.0.1:1"]}]}]
    path = written(home, "prometheus.yml", prometheus={"alertmanagers": theirs}, alertmanager={"enabled": False})
    assert yaml.safe_load(path.read_text())["alerting"] == {"alertmanagers": theirs}
    subprocess.run([require("promtool"), "check", "config", path], check=True)


def test_files_of_an_earlier_version_are_removed(home):
    stale = written(home, "rules/gone.yml")
    stale.parent.mkdir(exist_ok=True)
    stale.write_text("")
    assert not written(home, "rules/gone.yml").exists()


@pytest.mark.parametrize(
    ("stack", "cause"),
    [
        ({"exporters": {"dcgm": ["gpu-01"]}}, "host:port.*stack.exporters"),
        ({"exporters": {"gpu": []}}, "Did you mean `stack.exporters.npu`"),
        ({"prometheus": {"retention": "30 days"}}, "stack.prometheus.retention"),
        ({"prometheus": {"sha256": "abc"}}, "stack.prometheus.sha256"),
        ({"prometheus": {"binary": "no/such"}}, "`stack.prometheus.binary` is no/such"),
        ({"grafana": {"binary": "true"}}, "stack.grafana.homepath"),
        ({"alertmanager": {"receivers": [{"name": "rlmonitor"}]}}, "other than `rlmonitor`"),
        ({"alertmanager": {"routes": [{"routes": [{"receiver": "rlmonitor"}]}]}}, "not among `receivers`"),
        ({"alertmanager": {"routes": [{"routes": "pager"}]}}, "list of routes"),
        ({"alertmanager": {"extra": {"route": {}}}}, "beside `extra`"),
    ],
)
def test_a_bad_setting_is_named(home, stack, cause):
    with pytest.raises(BadInput, match=cause):
        written(home, "", **stack)


def test_dashboards_and_runbooks_link_to_the_address_given():
    files = asset_files('https://[::1]/"rl"/')
    for suffix, parse in ((".json", json.loads), (".yml", yaml.safe_load)):
        content = str([parse(text) for name, text in files.items() if name.endswith(suffix)])
        assert "https://[::1]/%22rl%22/" in content
        assert "127.0.0.1:8642" not in content


def test_a_real_grafana_takes_the_provisioning(home):
    binary = find_binary(GRAFANA, REAL_HOME, load_settings(Home()).stack)
    if binary is None:
        pytest.skip("Grafana is not installed")
    with Stack(home, RLMONITOR_STACK__GRAFANA__ENABLED="true", RLMONITOR_STACK__GRAFANA__BINARY=str(binary)) as stack:
        expected = {json.loads(path.read_text())["uid"] for path in ASSETS.glob("dashboards/*.json")}
        search = "/api/search?type=dash-db"
        wait_until(lambda: {each["uid"] for each in stack.request("grafana", "GET", search).json()} == expected)
        for uid in ("rlmonitor-prometheus", "rlmonitor-store"):
            assert stack.request("grafana", "GET", f"/api/datasources/uid/{uid}/health").json()["status"] == "OK"
        assert httpx.get(stack.address("grafana") + search, trust_env=False).status_code == 401
