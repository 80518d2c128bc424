import math

import msgspec

from rlmonitor.collector.collector import Collector
from rlmonitor.collector.protocol import Destination, Greeting
from rlmonitor.schema import limits, wire
from rlmonitor.schema.records import Metric
from tests.support.uploads import Feed, posting_to, steps_of
from tests.support.waiting import wait_until


def test_a_repeated_batch_is_stored_once_and_non_finite_values_are_values(server):
    feed = Feed(posting_to(server))
    values = [(1, {"a": math.nan}), (2, {"a": math.inf}), (3, {"a": -math.inf})]
    payload = feed.payload(steps=steps_of(values), metrics=[Metric("counter", "calls", {}, 5)])
    assert [feed.post(payload, payload)["stored"], feed.post(payload)["repeated"]] == [1, 1]
    assert server.get("metrics", run="test/run")[0]["value"] == 5
    assert server.get("series", run="test/run", key="a")["values"] == ["NaN", "+Inf", "-Inf"]


def test_bad_requests_get_a_reason(server):
    feed = Feed(posting_to(server))
    short_row = {"sender": {"id": "p"}, "sequence": 0, "steps": [[["a"], [1], [1], b"1234"]]}
    for body, status, reason in [
        (b"not MessagePack", 400, "malformed"),
        (wire.encode_upload(feed.job, [feed.payload(), msgspec.msgpack.encode(short_row)]), 400, "batch 1"),
        (b"0" * (limits.REQUEST_BYTES + 1), 413, "32 MiB"),
        (iter([b"0" * limits.MIB] * 33), 413, "32 MiB"),
    ]:
        response = server.http.post(wire.INGEST_PATH, content=body)
        assert response.status_code == status
        assert reason in response.json()["detail"]
    for query, status, reason in [
        ({"run": "test/rum", "key": "a"}, 404, "Did you mean 'test/run'"),
        ({"run": "test/run", "key": "a"}, 404, "no key 'a'"),
        ({"run": "test/run", "key": "a", "points": 0}, 422, "points"),
        ({"run": "test/run", "key": "a", "attempt": 7}, 404, "no attempt 7"),
    ]:
        response = server.http.get("/api/v1/series", params=query)
        assert response.status_code == status
        assert reason in response.json()["detail"]


def test_a_bad_batch_is_set_aside_and_blocks_nothing(server, home):
    feed = Feed(posting_to(server))
    good = [feed.payload(steps=steps_of([(step, {"a": step})])) for step in range(3)]
    payloads = [good[0], b"\xc1 garbage", good[1], msgspec.msgpack.encode(b"0" * limits.REQUEST_BYTES), good[2]]
    collector = Collector(feed.job, Destination(server.url, server.token, str(home), math.inf), watched=False)
    greeting = Greeting("test", leader=True)
    notes = collector.submit(greeting, [wire.Parcel(1, 7, payload) for payload in payloads]).notes
    wait_until(lambda: notes.extend((receipt := collector.submit(greeting, [])).notes) or receipt.stored)
    collector.close()
    assert server.get("series", run="test/run", key="a")["steps"] == [0, 1, 2]
    assert server.run("test/run")["dropped_by_reason"] == {"refused_by_server": 14}
    assert str(home / "spool" / "refused") in notes[0].text


def test_past_a_limit_records_are_dropped_and_counted(server):
    feed = Feed(posting_to(server))
    feed.log([(1, {f"key{number}": 1 for number in range(limits.KEYS + 3)})])
    feed.send(
        metrics=[Metric("gauge", "latency", {"request": str(number)}, 1) for number in range(limits.LABEL_SETS + 2)]
    )
    assert server.run("test/run")["dropped_by_reason"] == {"too_many_keys": 3, "too_many_label_sets": 2}
    assert server.get("series", run="test/run", key="key0")["values"] == [1]
