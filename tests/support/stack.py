"""A real server with real Prometheus and Alertmanager, as `rlmonitor up` runs them.

with Stack(home) as stack:      # or the `stack` fixture
    stack.wait_for("rl_reward")  # [({"run": ..., ...}, 0.41)]
"""

import os
import shutil

import httpx
import psutil
import pytest

from rlmonitor.settings.address import read_server_record
from tests.support.server import Server
from tests.support.waiting import free_port, wait_until


def require(*names):
    """The first of these programs that is on PATH. Without one, the test is skipped, or in CI fails."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{names[0]} is not installed")
    return found


class Stack(Server):
    """It scrapes every second, on ports of its own. Keywords are environment variables of `up`."""

    def __init__(self, home, *, host="127.0.0.1", flags=(), **environment):
        require("prometheus")
        require("alertmanager", "prometheus-alertmanager")
        defaults = {"RLMONITOR_STACK__SCRAPE_SECONDS": "1", "RLMONITOR_STACK__GRAFANA__ENABLED": "false"}
        for name in ("PROMETHEUS", "ALERTMANAGER", "GRAFANA"):
            defaults[f"RLMONITOR_STACK__{name}__PORT"] = str(free_port())
        super().__init__(home, host=host, flags=flags, **defaults | environment)

    def start(self):
        try:
            super().start()
            wait_until(lambda: (record := self.record) and record.pid == self.process.pid and record.ready, 120)
        except BaseException:
            self.stop()
            raise
        return self

    @property
    def record(self):
        return read_server_record(self.home)

    def address(self, program):
        return self.record.programs[program.capitalize()]

    def password(self, program):
        return (self.home.root / f"{program}-password").read_text().strip()

    def request(self, program, method, path, **options):
        """To "prometheus", "alertmanager" or "grafana", with its generated password."""
        login = ("admin", self.password(program))
        return httpx.request(method, self.address(program) + path, auth=login, timeout=60, trust_env=False, **options)

    def prometheus(self, path, **query):
        """The `data` of a reply under /api/v1/, such as `query_range`, `targets` or `rules`."""
        response = self.request("prometheus", "GET", f"/api/v1/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()["data"]

    def query(self, promql):
        """An instant vector, as (labels, value) pairs."""
        return [(row["metric"], float(row["value"][1])) for row in self.prometheus("query", query=promql)["result"]]

    def wait_for(self, promql, seconds=60):
        """The first result that is not empty."""
        return wait_until(lambda: self.query(promql), seconds, promql)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)


@pytest.fixture
def stack(home, monkeypatch):
    """A stack on the test's home, which jobs and commands find through the environment."""
    with Stack(home) as started:
        monkeypatch.setenv("RLMONITOR_URL", started.url)
        yield started
