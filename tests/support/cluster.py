"""A Ray cluster that is already running when a job starts."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

_KEEPER = """
import sys, ray
context = ray.init("local", num_cpus=8, include_dashboard=False, object_store_memory=200 * 2**20, _temp_dir=sys.argv[1])
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="session", autouse=True)
def _own_ray_folder():
    """The shared /tmp/ray may be another user's, and names the cluster that real jobs connect to."""
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        os.environ["RAY_TMPDIR"] = scratch
        yield


@contextmanager
def running_cluster():
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        command = [sys.executable, "-c", _KEEPER, scratch]
        environment = {**os.environ, "RLMONITOR_HOME": f"{scratch}/home"}  # its workers don't share a job's home
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as keeper:
            yield keeper.stdout.readline().strip()


@pytest.fixture(scope="module")
def _module_cluster():
    with running_cluster() as address:
        yield address


@pytest.fixture
def cluster(_module_cluster, monkeypatch):
    """A plain `ray.init()` in a job connects to it."""
    monkeypatch.setenv("RAY_ADDRESS", _module_cluster)
    monkeypatch.setenv("RAY_AUTH_MODE", "token")  # Ray 2.60, the last for Python 3.10, sends its token only if told to
