import pytest

from tests.server.desk import Desk


@pytest.fixture
def desk(home, monkeypatch):
    monkeypatch.setattr("rlmonitor.server.otlp.export._RETRY_SECONDS", 0)
    made = Desk(home)
    yield made
    made.monitor.close()
