"""The limits on what a request decodes to. `python -m tests.fuzz.floods` measures the same requests."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from random import Random

import msgspec
import pytest
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rlmonitor.collector.spool import Spool
from rlmonitor.collector.upload import drain
from rlmonitor.schema import limits, wire
from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.records import Phase
from rlmonitor.schema.weighing import msgpack_weight
from rlmonitor.server.adoption import Adoption
from rlmonitor.server.otlp.encoding import JSON, PROTOBUF, decode_request
from rlmonitor.settings.home import Home
from tests.fuzz import floods
from tests.fuzz.mutations import mutate_bytes
from tests.fuzz.served import RUN, at, packed_spans, upload
from tests.support.uploads import Feed, posting_to
from tests.support.waiting import wait_until

HEAVY = "192 MiB"
REFUSALS = {
    "empty rollouts": (413, HEAVY),
    "tiny readings": (413, "300,000 rollouts, metrics, readings"),
    "empty parts": (413, "batches of rollouts"),
    "empty lists in info": (413, HEAVY),
    "more tokens than are declared": (400, "one for each token"),
    "tiny phases": (413, HEAVY),
    "rewards": (413, "2,000,000 steps"),
    "targets": (413, "scrape targets"),
    "4 MiB of empty spans": (413, HEAVY),
    "a profile of empty lists": (413, "3,000,000 objects"),
    "repeats in a pattern": (400, "counted repeats"),
    "large patterns": (400, "too large"),
}


@pytest.fixture
def started(module_server):
    posting_to(module_server)(upload({}))
    return module_server


@pytest.mark.parametrize("case", REFUSALS)
def test_is_refused_with_its_limit(started, case):
    (status, reason), reply = REFUSALS[case], floods.CONTRIVED[case]().to(started.http)
    assert (reply.status_code, reason in reply.text) == (status, True), reply.text


def test_smaller_floods_are_refused_too(started):
    for post, status, reason in [
        (floods.packed_spans(b"\x12\0" * (limits.SPANS + 1)), 413, "100,000 spans"),
        (floods.json_spans(floods.repeated(b"{}", 10_000_000)), 413, "3,000,000 objects"),
        (floods.batches(*[{}] * (limits.UPLOAD_BATCHES + 1)), 400, "65536"),
        (floods.Post("/grafana/api/v1/query", b"a&" * 1000), 413, "256 parameters"),
        (floods.traces(b"\x0a\xff\xff\xff\x7f" + b"\x10\1" * limits.MIB, PROTOBUF), 400, "cut short"),
    ]:
        reply = post.to(started.http)
        assert (reply.status_code, reason in reply.text) == (status, True), reply.text


def test_a_storm_of_alerts_is_taken_up_to_the_limit(desk, monkeypatch):
    monkeypatch.setattr("rlmonitor.server.routes.alerts.WEBHOOK_ALERTS", 3)
    for run in ("p/r", "no/such"):
        reply = floods.webhook(5, run).to(desk.http)
        assert (reply.status_code, "the other 2" in reply.text) == (413, True)
    assert sorted(alert["run"] for alert in desk.http.get("/api/v1/alerts").json()) == [""] * 3 + ["p/r"] * 3


def test_the_tokens_of_an_upload_share_one_limit(monkeypatch):
    monkeypatch.setattr(limits, "INFLATED_TOKEN_BYTES", 10 * limits.MIB)
    two, three = (floods.deflated("values", bytes(4 * limits.MIB), copies).body for copies in (2, 3))
    with pytest.raises(TooLarge, match="tokens unpack"):
        wire.decode_upload(three)
    for _ in range(2):
        (part,) = wire.decode_upload(two)[1][0].rollouts
    assert all(part.rollouts[0].per_token.inflate("values") for _ in range(3))  # reading has no such limit


@pytest.mark.parametrize(
    "case",
    [
        case if case.startswith(("4,096", "40,000", "20,000")) else pytest.param(case, marks=pytest.mark.extended)
        for case in floods.REAL
    ],
)
def test_the_largest_real_requests_are_taken(desk, case):
    desk.monitor.ingest(upload({}))
    desk.http.headers["X-Rlmonitor-Run"] = RUN
    reply = floods.REAL[case]().to(desk.http)
    assert reply.status_code == 200, reply.text
    assert b"rejected" not in reply.content and not desk.monitor.summary(RUN).dropped_by_reason


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_a_collectors_batch_is_stored_whole(desk, media_type):
    post = floods.real_spans(media_type, 8192, 10, "v" * 20)
    assert post.to(desk.http).status_code == 200
    stored = desk.phases()
    assert (len(stored), stored[-1]["attributes"]["a.b9"]) == (8192, "v" * 20)


def test_a_long_text_is_found_although_it_is_not_indexed(desk):
    texts = ["before", "字" * 2_000_000 + "needle", "a" * 6_000_000 + "needle", *["b" * 100_000] * 50, "needle"]
    desk.monitor.ingest(floods.rollouts([{"response": text} for text in texts]).body)
    found = desk.http.get("/api/v1/rollouts", params={"run": RUN, "q": "needle", "detail": "preview"}).json()
    assert [each["id"] for each in found["rollouts"]] == [2, 3, len(texts)]


def _spool_of_phases(root):
    feed = Feed(lambda _: None, RUN)
    spool = Spool.create(root, "key", feed.job)
    batches = [[Phase(100 * n + own + 1, 0, "a", "b", at(1), at(2)) for own in range(100)] for n in range(20)]
    spool.append([wire.Parcel(2, 100, feed.payload(phases=each)) for each in batches])
    return spool


def test_a_load_past_a_limit_is_split_and_nothing_is_set_aside(desk, monkeypatch):
    monkeypatch.setattr(limits, "DECODED_BYTES", 200_000)
    spools, statuses = desk.home.spools, []
    spool = _spool_of_phases(spools)

    def post(payloads):
        statuses.append(desk.http.post(wire.INGEST_PATH, content=wire.encode_upload(job, payloads)).status_code)
        if statuses[-1] == 413:
            raise TooLarge

    job = spool.label.job
    assert drain(spool, job, post, spools) == []
    assert set(statuses) == {200, 413}
    assert (len(desk.phases(RUN)), list(spools.iterdir())) == (2000, [])


def test_an_import_of_two_full_parts_is_taken(desk, monkeypatch):
    monkeypatch.setattr(limits, "DECODED_BYTES", 200_000)
    part = {"rollouts": [{"step": 1, "total": 1, "rollouts": [{"info": {"mask": [[1]] * 2000}}]}]}
    assert floods.batches(part, part).to(desk.http).json()["stored"] == 2
    assert floods.batches(part, part, part).to(desk.http).status_code == 413


def test_a_usual_load_is_taken_whatever_users_put_in_info(desk):
    post = floods.rollouts([{"info": {"tests": [{"ok": True}] * 500}}] * 1024)
    assert msgpack_weight(post.body) > limits.DECODED_BYTES
    assert post.to(desk.http).json()["stored"] == 1
    assert desk.http.get("/api/v1/rollouts", params={"run": RUN, "limit": 1}).json()["total"] == 1024
    assert floods.rollouts(floods.many({}, 4 * limits.MIB)).to(desk.http).status_code == 413


def test_an_adopted_spool_has_the_same_limits(desk, monkeypatch, caplog):
    monkeypatch.setattr(limits, "DECODED_BYTES", 200_000)
    monkeypatch.setattr("rlmonitor.server.adoption._HANDOVER_SECONDS", -1)
    spool = _spool_of_phases(desk.home.spools)
    (flood,) = msgspec.msgpack.decode(floods.rollouts([{}] * 1000).body, type=wire.Upload).batches
    spool.append([wire.Parcel(2, 1, bytes(flood))] * 3)
    spool.close()
    Adoption(desk.monitor).take_in()
    assert len(desk.phases(RUN)) == 2000
    assert desk.monitor.summary(RUN).dropped_by_reason == {"refused_by_server": 3}
    assert "refused 3 batches" in caplog.text and "too many values" in caplog.text


def test_large_requests_take_turns_and_small_or_live_ones_pass_them(desk, monkeypatch):
    inside, release = [], threading.Event()

    def ingest(body):
        if len(body) > limits.MIB:
            inside.append(body)
            release.wait(60)
        return len(inside)

    monkeypatch.setattr(desk.monitor, "ingest", ingest)
    with ThreadPoolExecutor(5) as senders:
        large = [senders.submit(desk.http.post, wire.INGEST_PATH, content=bytes(2 * limits.MIB)) for _ in range(5)]
        wait_until(lambda: len(inside) >= 2)
        assert {desk.http.post(wire.INGEST_PATH, content=b"small").json() for _ in range(20)} == {2}
        assert floods.rollouts([{"response": "a" * 500_000}]).to(desk.http).json() == 2
        release.set()
    assert [each.result().status_code for each in large] == [200] * 5


def test_prometheus_is_answered_while_every_reader_is_busy(desk, monkeypatch):
    inside, release = [], threading.Event()
    monkeypatch.setattr(desk.monitor.desk.silences, "of", lambda run: [inside.append(run), release.wait(60)])
    with desk.http, ThreadPoolExecutor(10) as readers:
        slow = [readers.submit(desk.http.get, "/api/v1/silences") for _ in range(10)]
        wait_until(lambda: len(inside) >= 8)
        assert {desk.http.get(path).status_code for path in ("/metrics", "/api/v1/targets", "/healthz")} == {200}
        assert not any(each.done() for each in slow)
        release.set()


def test_senders_that_stall_hold_up_no_other(started):
    head = f"POST {wire.INGEST_PATH} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {started.token}\r\n"
    with ExitStack() as stalled:
        for _ in range(8):
            sender = stalled.enter_context(socket.create_connection(("127.0.0.1", started.port)))
            sender.sendall(f"{head}Content-Length: {4 * limits.MIB}\r\n\r\n".encode() + bytes(2 * limits.MIB))
        post = floods.batches({"steps": [floods.rows(100, [f"key{number}" for number in range(2000)])]})
        assert post.to(started.http).json()["stored"] == 1


def test_a_body_that_cannot_wait_on_disk_is_to_be_sent_again(desk, monkeypatch, caplog):
    monkeypatch.setattr(desk.monitor, "home", Home(desk.home.root / "gone"))
    reply = desk.http.post(wire.INGEST_PATH, content=bytes(2 * limits.MIB))
    assert (reply.status_code, "can't take the request" in reply.text) == (503, True)
    assert "can't take the request" in caplog.text


def test_each_json_body_has_a_schema(started):
    document = started.http.get("/openapi.json").json()
    posts = {path: methods["post"] for path, methods in document["paths"].items() if "post" in methods}
    assert [path for path, post in posts.items() if "requestBody" not in post] == [wire.INGEST_PATH]
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert {"LabTable", "Profile", "Span"} <= named <= set(document["components"]["schemas"])


def test_the_walk_over_protobuf_refuses_nothing_sound_and_survives_damage(monkeypatch):
    """The fuzzer's inputs are too small to be walked."""
    seed, random = packed_spans()[0] * 2, Random(0)
    monkeypatch.setattr("rlmonitor.server.otlp.encoding.DECODED_BYTES", 50 * len(seed))
    for _ in range(2000):
        body = mutate_bytes(seed, random)
        try:
            theirs = ExportTraceServiceRequest.FromString(body)
        except DecodeError:
            with pytest.raises(BadInput):
                decode_request(body, PROTOBUF, gzipped=False)
        else:
            with suppress(TooLarge):
                assert decode_request(body, PROTOBUF, gzipped=False) == theirs
