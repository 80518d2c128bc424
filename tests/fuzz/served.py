"""Targets that are requests. The whole server runs in this process, and its ticks are made by hand.

Each returns whether its request was taken.
"""

import asyncio
import gzip
import json
import logging
import struct
import time
from base64 import b64encode
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import msgspec
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rlmonitor.objectives.lab import EXAMPLE
from rlmonitor.profiles.experts import analyse_experts
from rlmonitor.profiles.memory import analyse_memory
from rlmonitor.profiles.sharing import shareable
from rlmonitor.profiles.timeline import analyse_timeline
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.packing import pack_step
from rlmonitor.rollouts.steps import Sample, Statistics
from rlmonitor.schema import wire
from rlmonitor.schema.hardware import DeviceReading, Reading
from rlmonitor.schema.records import (
    Batch,
    End,
    Heartbeat,
    Job,
    Metric,
    Phase,
    Process,
    ProcessReport,
    Start,
    Steps,
    Target,
)
from rlmonitor.schema.rollouts import Rollout
from rlmonitor.server.app import create_app
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.otlp.encoding import JSON, PROTOBUF
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store.profiles import list_profiles
from tests.profiles.files import WORK, group_list, memory_event, torch_trace
from tests.profiles.test_timeline import collective_step, flat

RUN = "fuzz/run"
_START_NS = time.time_ns() - 20 * 10**9
_REFUSALS = (400, 409, 413, 422)  # 409 is another wire version, which waits for an upgrade
_WINDOW = {"start_ns": 0, "end_ns": 2**62}
_SERIES = ("step_scalar", "step_signal", "lane_activity", "phases_open")
_READS = {
    "steps": ["run", "overview", "series", "curves", "export", "differences", "alerts", "report"],
    "phases": ["phases", "timeline", "timeline/step", "timeline/trace", "timeline/chrome"],
    "rollouts": [
        "rollouts",
        "rollout",
        "rollouts/steps",
        "rollouts/export",
        "objective",
        "objective/tokens",
        "lab/group",
    ],
    "others": ["metrics", "hardware", "hardware/charts"],
}


def at(seconds):
    return _START_NS + seconds * 10**9


def upload(*contents):
    batches = [Batch(sender=Process(id="d", leader=True), sequence=n, **each) for n, each in enumerate(contents)]
    payloads = [wire.pack(batch, wire.Priority.STEPS).payload for batch in batches]
    return wire.encode_upload(Job(run=RUN, id="j", started_ns=at(0)), payloads)


@cache
def uploads():
    """The last has some of everything."""
    start = {"start": Start(config={"a": {"b": [1, "c"]}}, alerts={"notify": False}, total_steps=9)}
    steps = [Steps(["reward", "kl"], [1, 2, 3], [at(2), at(4), at(6)], struct.pack("<6d", 0.1, 1, 0.2, 2, 0.3, 3))]
    phases = [
        Phase(1, 0, "driver", "step", at(0), at(6)),
        Phase(2, 1, "agent_0", "gen", at(1), at(5), "oops", {"n": 1}),
        Phase(3, 2, "rank_0", "tool", at(4), at(5)),
    ]
    beat = Heartbeat(time_ns=at(8), open_phases=[Phase(4, 0, "driver", "step", at(6))])
    tokens = {"tokens": ["a", "b"], "logprobs": [-1.0, -2.0], "old_logprobs": [-1.0, -1.5]}
    more = {"info": {"a": [1]}, "messages": [{"role": "user", "content": "q"}], "rewards": {"r": 1.0}, "length": 2}
    given = [
        Rollout(prompt="q", response="ab", reward=n / 2, advantage=0.5, group="g", **tokens, **more) for n in (0, 1)
    ]
    rollouts = pack_step(Sample(keep="all")(Statistics()(RolloutBatch.from_rollouts(given, step=1))))
    values = {"utilization_ratio": 0.5, "memory_used_bytes": 1.0, "memory_total_bytes": 2.0, "xid_errors": 1.0}
    device = DeviceReading("0", "nvidia", values, [79])
    others = {
        "metrics": [Metric("histogram", "h", {"a": "b"}, 1.0, {3: 1})] * 2 + [Metric("counter", "c", {}, 1.0)],
        "targets": [Target(address="127.0.0.1:1", job="engine")],
        "readings": [Reading("h", at(n), 1.0, {"disk_read_bytes": 1.0}, [device]) for n in (4, 5)],
        "reports": [ProcessReport(process="d", stack=["f"])],
        "dropped": {"full": 1},
    }
    rewards = [0.8 * (step < 60) + step % 3 / 100 for step in range(80)]
    collapse = Steps(["reward"], list(range(80)), [at(0) + step for step in range(80)], struct.pack("<80d", *rewards))
    timed = {"steps": steps, "phases": phases, "heartbeat": beat}
    return [
        upload(start | timed),
        upload({"start": Start(alerts=msgspec.to_builtins(Settings().alerts)), "steps": [collapse]}, timed | others),
        upload(start, {"rollouts": rollouts}),
        upload(others, {"end": End(time_ns=at(9), exit_code=1, reason="r")}),
        upload(start, timed | others | {"rollouts": rollouts}),
    ]


def spans():
    attributes = [{"key": "a", "value": {"arrayValue": {"values": [{"intValue": "1"}, {"doubleValue": 0.5}]}}}]
    times = {"startTimeUnixNano": at(1), "endTimeUnixNano": at(2)}
    span = {"traceId": "ab" * 16, "name": "call", "attributes": attributes, "status": {"code": 2}, **times}
    cycle = [span | {"spanId": own * 8, "parentSpanId": other * 8} for own, other in (("01", "02"), ("02", "01"))]
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "agent"}}]}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": cycle}]}]}).encode()


def packed_spans():
    """Protobuf reads ids as base64."""
    text = spans().replace(b"ab" * 16, b64encode(b"t" * 16))
    for number in (b"01", b"02"):
        text = text.replace(b'"%s"' % (number * 8), b'"%s"' % b64encode(number * 4))
    packed = json_format.Parse(text, ExportTraceServiceRequest()).SerializeToString()
    return [packed, gzip.compress(packed)]


def webhooks():
    labels = [{"alertname": "Down", "severity": "critical", "run": run} for run in (RUN, "")]
    alerts = [{"status": "firing", "labels": each, "annotations": {"summary": "s"}} for each in labels]
    return [json.dumps({"alerts": [*alerts, alerts[0] | {"status": "resolved"}]}).encode()]


def tables():
    return [msgspec.json.encode(EXAMPLE)]


def profiles(folder):
    """One of each kind."""
    torch_trace(folder / "t.json", [*WORK, memory_event(1, 1, 8, 8)])
    for rank, compute in enumerate((500, 500, 800)):  # with a straggler
        torch_trace(folder / flat("train", rank), collective_step(compute))
    group_list(folder, [3, 1, 2])
    results = (analyse(folder) for analyse in (analyse_timeline, analyse_memory, analyse_experts))
    return [msgspec.json.encode(shareable(result, folder)) for result in results]


def selectors():
    return [f'{name}{{run=~"f.*/(run|x)", key!="\\x41", lane!~`a+`}}[5m]'.encode() for name in _SERIES]


class _Faults(logging.Handler):
    """The server contains some faults, and only logs them."""

    def emit(self, record):
        if record.exc_info:
            raise record.exc_info[1]


@cache
def _app():
    with TemporaryDirectory() as folder:
        return create_app(Monitor(Home(Path(folder)), Settings()), "token")


class _Served:
    def __init__(self, folder):
        self.folder, self.loop = folder, asyncio.new_event_loop()
        transport, headers = httpx.ASGITransport(_app()), {"Authorization": "Bearer token"}
        self.client = httpx.AsyncClient(transport=transport, base_url="http://monitor", headers=headers)
        self.start()

    def start(self):
        self.monitor = _app().state.monitor = Monitor(Home(self.folder), Settings())

    def ask(self, method, path, allowed=_REFUSALS, **request):
        reply = self.loop.run_until_complete(self.client.request(method, path, **request))
        assert reply.status_code in (200, *allowed), (path, reply.status_code, reply.text)
        return reply.status_code == 200

    def check(self, *kinds):
        """What everyone shares still works, before and after a restart, and so does reading each run."""
        for _ in range(2):
            self.monitor.tick()
            for path in ("/metrics", "/api/v1/runs", "/api/v1/alerts", "/api/v1/targets"):
                self.ask("GET", path, allowed=())
            self.monitor.close()
            self.start()
        for summary in self.monitor.summaries():
            assert not summary.unreadable
            query = {"run": summary.run, "key": "reward", "id": 1, "process": 1}
            for path in (path for kind in kinds for path in _READS[kind]):
                window = _WINDOW if path == "timeline/trace" else {}
                self.ask("GET", f"/api/v1/{path}", allowed=(400, 404, 413), params=query | window)
            for name in _SERIES if "steps" in kinds else ():
                self.ask("GET", "/grafana/api/v1/query_range", params={"query": name})


@contextmanager
def _serving(folder, *bodies):
    served, faults = _Served(folder), _Faults()
    logging.getLogger("rlmonitor").addHandler(faults)
    try:
        for body in bodies:
            served.monitor.ingest(body)
        yield served
    finally:
        logging.getLogger("rlmonitor").removeHandler(faults)
        served.monitor.close()
        served.loop.close()


def ingest(data, folder):
    with _serving(folder) as served:
        if taken := served.ask("POST", wire.INGEST_PATH, content=data):
            served.check(*_READS)
            served.ask("POST", wire.INGEST_PATH, allowed=(), content=upload({}, {}, {"end": End(time_ns=at(9))}))
        return taken


def otlp(media_type, data, folder):
    headers = {"Content-Type": media_type, "Content-Encoding": "gzip" if data[:2] == b"\x1f\x8b" else "identity"}
    with _serving(folder, uploads()[0]) as served:
        if taken := served.ask("POST", "/v1/traces", content=data, headers=headers):
            served.check("phases")
        return taken


def otlp_json(data, folder):
    return otlp(JSON, data, folder)


def otlp_protobuf(data, folder):
    return otlp(PROTOBUF, data, folder)


def profile(data, folder):
    with _serving(folder, upload({})) as served:
        if taken := served.ask("POST", "/api/v1/profiles", content=data, params={"run": RUN}):
            with served.monitor.read(RUN) as database:
                (attached,) = list_profiles(database)
            for method, path in (("GET", ""), ("GET", "/view"), ("GET", "/report"), ("DELETE", "")):
                served.ask(method, f"/api/v1/profiles{path}", allowed=(), params={"run": RUN, "id": attached.id})
        return taken


def lab(data, folder):
    with _serving(folder) as served:
        return served.ask("POST", "/api/v1/lab", content=data)


def webhook(data, folder):
    with _serving(folder, upload({})) as served:
        if taken := served.ask("POST", "/api/v1/alertmanager", content=data):
            served.check()
        return taken
