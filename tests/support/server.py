"""A real server, in a process of its own."""

import os
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from rlmonitor.collector.connection import ServerConnection
from rlmonitor.settings.address import local_url
from rlmonitor.settings.home import Home
from tests.support.waiting import free_port, wait_until


class Server:
    def __init__(self, home, *, host="127.0.0.1", flags=("--server-only",), **environment):
        self.home, self.port = Home(home), free_port()
        self.url, self.token = local_url(host, self.port), self.home.token()
        self.flags = ["--host", host, "--port", str(self.port), *flags]
        self.environment = {"RLMONITOR_HOME": str(home), **environment}
        self.log_path = self.home.root / "test-server.log"
        self.connection = ServerConnection(self.url, self.token)
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log, self.log

    def start(self):
        with self.log_path.open("ab") as log:
            command = [sys.executable, "-m", "rlmonitor", "up", *self.flags]
            self.process = subprocess.Popen(command, env={**os.environ, **self.environment}, stdout=log, stderr=log)
        wait_until(self._answers, what="the server to start")
        return self

    def stop(self):
        if self.process is not None:
            self.process.terminate()
            self.process.wait(90)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.log_path.read_text() if self.log_path.exists() else ""

    @property
    def job_environment(self):
        """For a job or a command that should reach this server, whatever its own home."""
        return {"RLMONITOR_URL": self.url, "RLMONITOR_TOKEN": self.token}

    def get(self, path, **query):
        response = self.http.get(f"/api/v1/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def run(self, name):
        """The run's row in the list, or an empty dict."""
        return next((run for run in self.get("runs") if run["run"] == name), {})

    def alerts(self, run, name=None):
        listed = self.get("alerts", run=run) if self.run(run) else []
        return [alert for alert in listed if name in (None, alert["name"])]

    def wait_for_state(self, run, state, seconds=60):
        return wait_until(lambda: (row := self.run(run)).get("state") == state and row, seconds, f"{run} to be {state}")

    def wait_for_alert(self, run, name, seconds=60):
        return wait_until(lambda: self.alerts(run, name), seconds, f"{name} in {run}")[0]

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code == 200
        return False


@pytest.fixture
def server(home, monkeypatch):
    """A server on the test's home, which jobs and commands find through the environment."""
    with Server(home) as started:
        monkeypatch.setenv("RLMONITOR_URL", started.url)
        yield started


@pytest.fixture(scope="module")
def module_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home")) as started:
        yield started


@pytest.fixture
def shared_server(module_server, monkeypatch):
    """One for all of a module's tests, on a home of its own. Jobs and commands find it through the environment."""
    for name, value in module_server.job_environment.items():
        monkeypatch.setenv(name, value)
    return module_server
