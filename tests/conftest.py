import os

import pytest
from hypothesis import settings

pytest_plugins = [f"tests.support.{name}" for name in ("cluster", "jobs", "server", "trainers")]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("RLMONITOR_")]:
    del os.environ[name]
os.environ.update(RLMONITOR_STRICT="1", RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a home of its own."""
    monkeypatch.setenv("RLMONITOR_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
