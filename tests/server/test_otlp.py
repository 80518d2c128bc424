import gzip
import json
import random

import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from rlmonitor.schema import limits
from rlmonitor.schema.records import End, Heartbeat, Phase, Start
from rlmonitor.server.otlp import json_form
from rlmonitor.server.otlp.encoding import INFLATED_BYTES, JSON, PROTOBUF, decode_request
from rlmonitor.server.otlp.export import SpanExport
from rlmonitor.server.otlp.spans import Place, to_phase
from tests.server.desk import NOW_NS
from tests.support.server import Server
from tests.support.stand_in import QuietHandler, stand_in
from tests.support.waiting import wait_until


class Backend(QuietHandler):
    """Where Tempo or Jaeger would be."""

    def do_POST(self):
        body = gzip.decompress(self.read_body())
        sources = ExportTraceServiceRequest.FromString(body).resource_spans
        self.server.requests.append((self.path, self.headers, sources[0].resource))
        if self.server.status == 200:
            self.server.spans += [span for each in sources for scope in each.scope_spans for span in scope.spans]
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def backend():
    with stand_in(Backend, status=200, spans=[], requests=[]) as started:
        yield started


def span(number, **fields):
    times = {"startTimeUnixNano": str(NOW_NS + number), "endTimeUnixNano": NOW_NS + 10**6}
    return {"traceId": "AB" * 16, "spanId": f"{number:016x}", "name": "tool", **times, **fields}


def phase(number, parent=0, end_ns=NOW_NS + 1):
    return Phase(number, parent, "driver", f"p{number % 100}", NOW_NS, end_ns)


def test_phases_go_out_and_spans_come_in_through_the_real_sdk(home, job, backend):
    settings = {"RLMONITOR_OTLP__ENDPOINT": backend.url, "RLMONITOR_OTLP__HEADERS": "{X-Scope-OrgID: lab}"}
    with Server(home, **settings) as server:
        source = """
        rlmonitor.init("p", "r")
        with rlmonitor.phase("step", step=3):
            try:
                with rlmonitor.phase("rollout"), rlmonitor.phase("tool"):
                    raise TimeoutError("slow")
            except TimeoutError:
                wait_for("end")
        with rlmonitor.phase("save"):
            pass
        """
        trainer = job(source, **server.job_environment)
        wait_until(lambda: len(backend.spans) == 2)

        provider = TracerProvider(resource=Resource({"service.name": "agent"}), shutdown_on_exit=False)
        headers = {"Authorization": f"Bearer {server.token}"}
        exporter = OTLPSpanExporter(f"{server.url}/v1/traces", headers=headers, compression=Compression.Gzip)
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        begin = provider.get_tracer("test").start_as_current_span
        attributes = {"turn": 2, "tags": ["a", "b"], "http.request.header.authorization": ["opensesame"]}
        with begin("episode", attributes=attributes), pytest.raises(KeyError), begin("search"):
            raise KeyError("index")
        trainer.allow("end")
        trainer.wait()
        wait_until(lambda: len(backend.spans) >= 4)
        episode, search = server.get("phases", run="p/r", lane="agent")
        assert server.run("p/r")["attempts"] == 1

    assert (search["process"], search["parent"], episode["parent"]) == (episode["process"], episode["id"], 0)
    assert "KeyError" in search["error"]
    assert list(episode["attributes"].values())[:3] == [2, '["a","b"]', "[redacted]"]
    tool, rollout, step, save = backend.spans
    assert [each.name for each in backend.spans] == ["tool", "rollout", "step", "save"]
    assert tool.trace_id == rollout.trace_id == step.trace_id != save.trace_id
    assert (tool.parent_span_id, rollout.parent_span_id, step.parent_span_id) == (rollout.span_id, step.span_id, b"")
    assert "slow" in tool.status.message
    assert {each.key: each.value.int_value for each in step.attributes}["step"] == 3
    path, headers, resource = backend.requests[0]
    assert (path, headers["X-Scope-OrgID"]) == ("/v1/traces", "lab")
    assert {each.key: each.value.string_value for each in resource.attributes}["rlmonitor.run"] == "p/r"


def test_a_child_waits_until_its_ancestors_are_known_even_across_a_restart(desk, backend):
    desk.send(phases=[phase(3, parent=2)])
    SpanExport(desk.monitor, backend.url).export_spans()
    assert backend.spans == []
    desk.restart()
    export = SpanExport(desk.monitor, backend.url)
    desk.send(heartbeat=Heartbeat(time_ns=NOW_NS, open_phases=[phase(1, end_ns=None), phase(2, 1, None)]))
    export.export_spans()
    assert len(backend.spans) == 1
    desk.send(phases=[phase(2, parent=1), phase(1), phase(9, parent=8)], end=End(time_ns=NOW_NS))
    export.export_spans()
    assert [each.trace_id == backend.spans[0].trace_id for each in backend.spans] == [True, True, True, False]


def test_each_phase_goes_out_once_through_merges_outages_and_restarts(desk, backend, monkeypatch):
    monkeypatch.setattr("rlmonitor.store.phases._CHUNK_ROWS", 40)
    monkeypatch.setattr("rlmonitor.server.otlp.tail.LOAD", 16)
    export, chance, total = SpanExport(desk.monitor, backend.url), random.Random(0), 0
    for turn in range(60):
        added = chance.choice([1, 2, 16, 45])
        desk.send(phases=[phase(total + each + 1) for each in range(added)])
        total += added
        desk.post(span(turn + 1))
        backend.status = 401 if 20 <= turn < 25 else 200
        if turn in (22, 40):
            desk.restart()
            export = SpanExport(desk.monitor, backend.url)
        for _ in range(chance.choice([0, 1, 5])):
            export.export_spans()
    desk.send(end=End(time_ns=NOW_NS))
    for _ in range(total // 16 + 10):
        export.export_spans()
    assert len({each.span_id for each in backend.spans}) == len(backend.spans) == total


def test_spans_that_the_backend_will_never_take_hold_up_no_others(desk, backend, caplog):
    export = SpanExport(desk.monitor, backend.url)
    for number, backend.status in enumerate((400, 200), 1):
        desk.send(phases=[phase(number)])
        export.export_spans()
    assert [each.name for each in backend.spans] == ["p2"]
    assert "answers 400" in caplog.text


def test_json_spans_are_stored_once_and_teach_the_stall_detector_nothing(desk):
    first, second = span(1), span(2, parentSpanId=f"{1:016x}", kind=3)
    assert desk.post(second, second).json() == {}
    desk.restart()
    assert desk.post(first, second).status_code == 200
    parent, child = desk.phases()
    assert (child["parent"], child["attributes"]) == (parent["id"], {"trace_id": "ab" * 16})
    with desk.monitor.write("p/r") as opened:
        assert opened.judging_of(opened.newest[0]).hangs.history.usual("tool") is None
        assert opened.writer.senders.present(1) == []


def test_spans_find_their_run(desk):
    desk.send("p/другой", start=Start())
    refusal = desk.post(span(1))
    assert refusal.status_code == 400
    assert "2 runs are running" in refusal.json()["message"]
    assert "Did you mean 'p/r'" in desk.post(span(1), run="p/rr").json()["message"]
    desk.send(end=End(time_ns=NOW_NS))
    desk.post(span(2), run="p/r", **{"X-Rlmonitor-Run": "ignored/here"})
    desk.post(span(3), **{"X-Rlmonitor-Run": "p%2Fr"})
    desk.post(span(4))
    assert (len(desk.phases()), len(desk.phases("p/другой"))) == (2, 1)
    assert sorted((each.attempts, each.state) for each in desk.monitor.summaries()) == [(1, "finished"), (1, "running")]


def test_bad_spans_are_counted_and_the_rest_stored(desk):
    many = [{"key": f"k{number}", "value": {"stringValue": "x" * 5000}} for number in range(50)]
    reply = desk.post(span(1, attributes=many), span(2, endTimeUnixNano=5), span(3, spanId="")).json()
    assert reply["partialSuccess"]["rejectedSpans"] == "2"
    assert "a start and an end" in reply["partialSuccess"]["errorMessage"]
    (stored,) = desk.phases()
    assert len(stored["attributes"]) <= limits.ATTRIBUTES
    assert len(stored["attributes"]["k0"]) == limits.TEXT_CHARS


def test_span_names_leave_room_for_the_trainers(desk):
    desk.post(*(span(number + 1, name=f"GET /{number}") for number in range(limits.PHASE_NAMES)))
    desk.send(phases=[phase(1)])
    stored = desk.phases()
    assert len(stored) == limits.PHASE_NAMES + 1
    assert stored[-1]["attributes"]["span_name"] == f"GET /{limits.PHASE_NAMES - 1}"


def test_bad_requests_get_a_status_that_names_the_cause(desk):
    def post(body, kind=PROTOBUF, packing="identity", **headers):
        headers |= {"Content-Type": kind, "Content-Encoding": packing}
        return desk.http.post("/v1/traces", content=body, headers=headers)

    assert (post(b"").status_code, post(b"").content) == (200, b"")
    assert "not an OTLP trace request" in Status.FromString(post(b"\xff\xff").content).message
    assert {post(body, JSON).status_code for body in (b"{", b"7", b"\xff", b'{"resourceSpans": 1}')} == {400}
    assert post(gzip.compress(b"{}")[:-9], JSON, "gzip").status_code == 400
    assert post(gzip.compress(bytes(INFLATED_BYTES + 1), 1), packing="gzip").status_code == 413
    assert post(b"", "text/plain").status_code == post(b"", packing="zstd").status_code == 415
    assert post(b"", Authorization="Bearer wrong").status_code == 401


@given(st.binary(min_size=16, max_size=16), st.binary(min_size=8, max_size=8))
def test_hex_ids_survive(trace_id, span_id):
    body = {"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": trace_id.hex(), "spanId": span_id.hex()}]}]}]}
    (decoded,) = decode_request(json.dumps(body).encode(), JSON, gzipped=False).resource_spans[0].scope_spans[0].spans
    assert (decoded.trace_id, decoded.span_id) == (trace_id, span_id)


ATTRIBUTES = {
    "text": {"stringValue": "a"},
    "whole": {"intValue": "-5"},
    "infinite": {"doubleValue": "Infinity"},
    "flag": {"boolValue": False},
    "bytes": {"bytesValue": "AAE="},
    "unset": {},
    "api_key": {"arrayValue": {"values": [{"stringValue": "secret"}]}},
    "empty": {"arrayValue": {}},
    "no pairs": {"kvlistValue": {}},
    "map": {"kvlistValue": {"values": [{"key": "k", "value": {"arrayValue": {"values": [{"intValue": 1}, {}]}}}]}},
}


@pytest.mark.parametrize("code", [2, "STATUS_CODE_ERROR"])
def test_both_encodings_give_the_same_phase(code):
    """With ids in base64, and nulls, as protobuf's own JSON allows."""
    attributes = [{"key": key, "value": value} for key, value in ATTRIBUTES.items()]
    ids = {"traceId": "+/" * 10 + "AA==", "spanId": "AQIDBAUGBwg=", "parentSpanId": None}
    given_span = span(1, **ids, attributes=attributes, status={"code": code, "message": "no"}, events=[{"name": "e"}])
    body = json.dumps({"resourceSpans": [{"resource": None, "scopeSpans": [{"spans": [given_span]}]}]}).encode()
    requests = json_format.Parse(body, ExportTraceServiceRequest()), decode_request(body, JSON, gzipped=False)
    theirs, ours = (to_phase(each.resource_spans[0].scope_spans[0].spans[0], Place())[1] for each in requests)
    assert ours == theirs
    assert (ours.error, ours.attributes["map"], ours.attributes["api_key"]) == ("no", '{"k":[1,null]}', "[redacted]")


@pytest.mark.parametrize("secret", ["https://me:Zq7Zq7Zq7@host", "Bearer Zq7Zq7Zq7Zq7Zq7", "password = Zq7Zq7Zq7"])
def test_a_secret_across_the_cut_is_redacted(secret):
    for before in range(limits.TEXT_CHARS - len(secret), limits.TEXT_CHARS):
        named = json_form.Span("ab" * 16, "ab" * 8, None, None, 1, 2, None, json_form.Status(2))
        named.status.message = f"{' ' * before}{secret} and more"
        assert "Z" not in to_phase(named, Place())[1].error


def test_keys_in_another_case_are_refused_and_not_passed_over(desk):
    assert "lowerCamelCase" in desk.http.post("/v1/traces", json={"resource_spans": [{}]}).json()["message"]


def test_json_may_write_its_numbers_in_any_of_protobufs_ways(desk):
    times = {"startTimeUnixNano": "1700000000000000001", "endTimeUnixNano": 1.8e18}
    ids = {"traceId": "ab" * 16, "spanId": "cd" * 8}
    assert desk.post({**ids, **times, "status": {"code": "2"}}, run="p/r").json() == {}
    (phase,) = desk.phases()
    assert (phase["start_ns"], phase["end_ns"], phase["error"]) == (1700000000000000001, 18 * 10**17, "error")
    assert "a start and an end" in desk.post({**ids, **times, "endTimeUnixNano": "NaN"}, run="p/r").text
