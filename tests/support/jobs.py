"""Training scripts, each in a real process."""

import os
import secrets
import subprocess
import sys
import textwrap
from contextlib import suppress

import psutil
import pytest

from tests.support.waiting import wait_until

PREAMBLE = """
import os, pathlib, sys, time
import rlmonitor

HERE = pathlib.Path(__file__).parent

def reached(name):
    (HERE / name).touch()

def wait_for(name):
    while not (HERE / name).exists():
        time.sleep(0.02)
"""
RAY_INIT = "ray.init('local', num_cpus=4, include_dashboard=False, object_store_memory=100 * 2**20, logging_level=40)"


class Script:
    """Talks to its test through files: `reached(name)` and `wait_for(name)` there, `await_` and `allow` here."""

    def __init__(self, folder, source, prefix, environment):
        self.folder = folder
        path = folder / f"job_{secrets.token_hex(3)}.py"
        path.write_text(PREAMBLE + textwrap.dedent(source).replace("RAY_INIT", RAY_INIT))
        self._output = path.with_suffix(".out")
        with self._output.open("wb") as output:
            environment = {**os.environ, **environment}
            self.process = subprocess.Popen(
                [*prefix, sys.executable, path], cwd=folder, env=environment, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self._output.read_text()

    def await_(self, name, seconds=120):
        def is_there():
            ended = self.process.poll() is not None
            assert (self.folder / name).exists() or not ended, self.output
            return (self.folder / name).exists()

        wait_until(is_there, seconds, f"the job to reach {name}")
        return self

    def allow(self, name):
        (self.folder / name).touch()

    def wait(self, status=0, seconds=180):
        """A status of None takes any."""
        assert self.process.wait(seconds) == status or status is None, self.output
        return self.output

    def kill(self):
        if self.process.poll() is None:
            for process in [self.process, *psutil.Process(self.process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()


@pytest.fixture
def job(tmp_path):
    """Starts a script, with `rlmonitor` imported. `RAY_INIT` in it starts a local Ray."""
    started = []

    def start(source, prefix=(), **environment):
        started.append(Script(tmp_path, source, prefix, environment))
        return started[-1]

    yield start
    for script in started:
        script.kill()


@pytest.fixture
def cli():
    """Runs the real command."""

    def run(*arguments, status=0, **environment):
        command = [sys.executable, "-m", "rlmonitor", *map(str, arguments)]
        done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=200)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return run
