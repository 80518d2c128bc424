import time

from starlette.testclient import TestClient

from rlmonitor.schema.records import Batch, Job, Process, Start
from rlmonitor.schema.wire import Upload
from rlmonitor.server.app import create_app
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.settings.otlp import OtlpSettings

NOW_NS = time.time_ns()


class Desk:
    """A server in this process, with the run p/r."""

    def __init__(self, home):
        self.home, self.sequence = Home(home), 0
        self.start()
        self.send(start=Start())

    def start(self):
        self.monitor = Monitor(self.home, Settings(otlp=OtlpSettings(timeout_seconds=0.5)))
        self.http = TestClient(create_app(self.monitor, "token"), headers={"Authorization": "Bearer token"})

    def restart(self):
        self.monitor.close()
        self.start()

    def send(self, run="p/r", **content):
        self.sequence += 1
        upload = Upload(job=Job(run=run, id="j", started_ns=NOW_NS), batches=[])
        self.monitor.store(upload, [Batch(sender=Process(id="trainer"), sequence=self.sequence, **content)])

    def post(self, *spans, run=None, **headers):
        resource = {"attributes": [{"key": "rlmonitor.run", "value": {"stringValue": run}}] if run else []}
        body = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}], "new": 1}
        return self.http.post("/v1/traces", json=body, headers=headers)

    def phases(self, run="p/r"):
        return self.http.get("/api/v1/phases", params={"run": run}).json()
