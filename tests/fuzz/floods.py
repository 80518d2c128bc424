"""Large requests, real and contrived, and what each costs a fresh server: python -m tests.fuzz.floods [WORD...]"""

import gzip
import json
import re
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec
import numpy as np
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rlmonitor.rollouts.packing import PART_BYTES, pack_rollout, stored_bytes
from rlmonitor.schema import limits, wire
from rlmonitor.schema.limits import MIB
from rlmonitor.schema.records import Job
from rlmonitor.schema.rollouts import MAX_TOKENS, TOKEN_ARRAYS, Rollout
from rlmonitor.server.otlp.encoding import JSON, PROTOBUF
from tests.fuzz.served import RUN, at, upload
from tests.support.server import Server

FULL = limits.REQUEST_BYTES - 4096
_pack = msgspec.msgpack.encode


class Post(NamedTuple):
    path: str
    body: bytes
    media_type: str = JSON

    def to(self, http):
        packing = "gzip" if self.body[:2] == b"\x1f\x8b" else "identity"
        headers = {"Content-Type": self.media_type, "Content-Encoding": packing}
        return http.post(self.path, content=self.body, headers=headers)


def many(value, count=None):
    """A MessagePack list, which by default fills a request."""
    one = _pack(value)
    count = count or FULL // len(one)
    return msgspec.Raw(b"\xdd" + count.to_bytes(4, "big") + one * count)


def batches(*contents):
    payloads = [_pack({"sender": {"id": "flood"}, "sequence": n} | each) for n, each in enumerate(contents)]
    return Post(wire.INGEST_PATH, wire.encode_upload(Job(run=RUN, id="j", started_ns=at(0)), payloads))


def rollouts(listed):
    return batches({"rollouts": [{"step": 1, "total": 1, "rollouts": listed}]})


def rows(count, keys=("reward",)):
    values = np.random.default_rng(0).random(count * len(keys)).tobytes()
    return [keys, list(range(count)), many(0, count), values]


def long_rollout(random):
    """With no `random`, it deflates to almost nothing."""
    arrays = {name: random.random(4096) * 9 if random else np.ones(4096) for name in TOKEN_ARRAYS}
    return pack_rollout(Rollout(prompt="q", response="a", tokens=["ab"] * 4096, **arrays))


def filled_part(rollout):
    return rollouts(many(rollout, PART_BYTES // stored_bytes(rollout)))


def deflated(name, data, copies=None):
    return rollouts(many({"per_token": [MAX_TOKENS, {name: zlib.compress(data)}]}, copies))


def field(number, content):
    """Of protobuf."""
    size, head = len(content), bytearray([number << 3 | 2])
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content


def traces(body, media_type):
    return Post("/v1/traces", gzip.compress(body, 1) if len(body) > 4 * MIB else body, media_type)


def packed_spans(content):
    return traces(field(1, field(2, content)), PROTOBUF)


def json_spans(content):
    return traces(b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}' % content, JSON)


def real_spans(media_type, count, attributes, text="value"):
    is_json = media_type == JSON
    key = "stringValue" if is_json else "string_value"
    own = [{"key": f"a.b{n}", "value": {key: text}} for n in range(attributes)]
    if is_json:
        span = {"traceId": "ab" * 16, "name": "n", "startTimeUnixNano": at(1), "endTimeUnixNano": at(2)}
        rest = msgspec.json.encode(span | {"attributes": own})[1:]
        return json_spans(b",".join(b'{"spanId":"%016x",%s' % (n + 1, rest) for n in range(count)))
    span = {"trace_id": b"t" * 16, "name": "n", "start_time_unix_nano": at(1), "end_time_unix_nano": at(2)}
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span | {"attributes": own}]}]}])
    rest = request.resource_spans[0].scope_spans[0].spans[0].SerializeToString()
    return packed_spans(b"".join(field(2, rest + field(2, (n + 1).to_bytes(8, "big"))) for n in range(count)))


def repeated(text, size=FULL):
    return (text + b",") * (size // (len(text) + 1) - 1) + text


def experts(tokens=b"[1]", imbalance=b"1"):
    figures = dict.fromkeys(("calls", "mean_imbalance", "worst_imbalance", "variation", "unused_share"), 1)
    heatmap = {"role": "r", "rank": 0, "step": 1, "tokens": "T", "imbalance": "I", "hottest": [], **figures}
    result = {"rlmonitor_profile": "experts", "skipped": [], "notes": [], "encoding": "counts", "ambiguous": False}
    body = json.dumps({"name": "p", "result": result | {"heatmaps": [heatmap]}}).encode()
    return Post(
        f"/api/v1/profiles?run={RUN}", body.replace(b'"T"', b"[%s]" % tokens).replace(b'"I"', b"[%s]" % imbalance)
    )


def webhook(count, run):
    alerts = [{"status": "firing", "labels": {"run": run, "host": str(n)}} for n in range(count)]
    return Post("/api/v1/alertmanager", msgspec.json.encode({"alerts": alerts}))


def lab(height, length):
    cells = np.random.default_rng(0).random((height, 200)).tolist()
    table = {"components": ["c"] * 200, "weights": [1] * 200, "rows": [{"rewards": c, "length": length} for c in cells]}
    return Post("/api/v1/lab", msgspec.json.encode(table))


def selectors(pattern, matchers, count):
    texts = ("step_scalar{" + ",".join(f'key!~"{pattern}{n}x{m}"' for m in range(matchers)) + "}" for n in range(count))
    return Post("/grafana/api/v1/series", urlencode({"match[]": list(texts)}, doseq=True, safe="\\{}").encode())


_PHASE = [1, 0, "lane", "name", at(1), at(2)]
_LONG_NAMES = [f"{n:512}" for n in range(limits.KEYS)]
REAL = {
    "4,096 rollouts of 4,096 tokens that repeat": lambda: rollouts(many(long_rollout(None), 4096)),
    "a part of long rollouts": lambda: filled_part(long_rollout(np.random.default_rng(0))),
    "a part of short rollouts": lambda: filled_part(pack_rollout(Rollout(prompt="1+1", response="2", reward=1))),
    "a part of masks in info": lambda: filled_part(pack_rollout(Rollout(info={"mask": [1] * 4096}))),
    "a part of Chinese text": lambda: filled_part(pack_rollout(Rollout(response="字" * 1000))),
    "40,000 phases": lambda: batches({"phases": many([*_PHASE, None, dict.fromkeys("abcdefgh", "text")], 40_000)}),
    "a load of phases": lambda: batches(*[{"phases": many(_PHASE, 4000)}] * 33),
    "20,000 open phases": lambda: batches(
        {"heartbeat": {"time_ns": at(3), "open_phases": many([1, 0, "l" * 512, "n" * 512, at(1)], 20_000)}}
    ),
    "20,000 keys": lambda: batches({"steps": [rows(6, _LONG_NAMES)]}),
    "an import of steps whose keys alternate": lambda: batches({"steps": many(rows(1, ["loss"]), 160_000)}),
    "a load of steps": lambda: batches({"steps": [rows(4 * MIB // 14, ["loss"])]}),
    "a load of rewards": lambda: batches({"steps": [rows(4 * MIB // 22)]}),
    "8,192 spans of 128 attributes": lambda: real_spans(PROTOBUF, 8192, 128),
    "8,192 spans of 64 attributes, as JSON": lambda: real_spans(JSON, 8192, 64),
    "8,192 spans with prompts": lambda: real_spans(PROTOBUF, 8192, 2, 'a, {"b": [c]}\n' * 280),
    "8,192 spans with prompts, as JSON": lambda: real_spans(JSON, 8192, 2, '{"b": [[c]]}' * 270),
    "a profile of 32 MiB": lambda: experts(repeated(b"[%s]" % repeated(b"1234", 1280))),
    "1,024 alerts of a run": lambda: webhook(1024, RUN),
    "1,024 alerts of no run": lambda: webhook(1024, ""),
    "the largest table of the lab": lambda: lab(256, 32_768),
}
CONTRIVED = {
    "empty rollouts": lambda: rollouts(many({})),
    "a MiB of empty rollouts": lambda: rollouts(many({}, MIB)),
    "400,000 empty rollouts": lambda: rollouts(many({}, 400_000)),
    "empty parts": lambda: batches({"rollouts": many({"step": 1, "total": 0}, 200_000)}),
    "empty lists in info": lambda: rollouts([{"info": {"a": many([])}}]),
    "nested maps in info": lambda: rollouts([{"info": {"a": many(msgspec.Raw(b"\x81\xa0" * 90 + b"\x80"), 27_000)}}]),
    "zeros in a configuration": lambda: batches({"start": {"config": {"a": many(0)}}}),
    "249,000 empty rollouts": lambda: rollouts(many({}, 249_000)),
    "Chinese text": lambda: rollouts(many({"response": "字" * 1000})),
    "65,000 senders": lambda: batches(*({"sender": {"id": str(n)}} for n in range(65_000))),
    "one long text": lambda: rollouts([{"response": "😀" + "a" * FULL}]),
    "deflated arrays": lambda: deflated("values", bytes(4 * MAX_TOKENS)),
    "deflated tokens": lambda: deflated("tokens", _pack(["ab"] * MAX_TOKENS)),
    "more tokens than are declared": lambda: deflated("tokens", many("ab"), 1),
    "tiny phases": lambda: batches({"phases": many([1, 0, "a", "a", 0, 0])}),
    "4 MiB of tiny phases": lambda: batches({"phases": many([1, 0, "a", "a", 0, 0, None, {"a": 1}], 320_000)}),
    "tiny blocks of steps": lambda: batches({"steps": many(rows(1, ["a"]), 250_000)}),
    "rewards": lambda: batches({"steps": [rows(2_000_000)]}),
    "tiny metrics": lambda: batches({"metrics": many(["counter", "a", {}, 0])}),
    "tiny readings": lambda: batches({"readings": [["h", n * 10**7, 1] for n in range(300_000)]}),
    "targets": lambda: batches({"targets": [{"address": f"h{n}:1", "job": "j"} for n in range(100_000)]}),
    "senders": lambda: batches(*({"sender": {"id": str(n)}} for n in range(500_000))),
    "4 MiB of empty spans": lambda: packed_spans(b"\x12\0" * (2 * MIB - 8)),
    "empty spans": lambda: packed_spans(b"\x12\0" * FULL),
    "empty links": lambda: packed_spans(field(2, b"\x6a\0" * FULL)),
    "empty spans, as JSON": lambda: json_spans(repeated(b"{}", 2 * FULL)),
    "empty attributes, as JSON": lambda: json_spans(b'{"attributes":[%s]}' % repeated(b"{}", 2 * FULL)),
    "a profile of empty lists": lambda: experts(repeated(b"[]")),
    "a profile of short floats": lambda: experts(imbalance=repeated(b"1")),
    "alerts": lambda: webhook(60_000, RUN),
    "large patterns": lambda: selectors("\\\\pL{300}", 31, 16),
    "repeats in a pattern": lambda: selectors("a{999}" * 150_000, 1, 1),
    "small patterns": lambda: selectors("\\\\pL{12}", 31, 16),
    "a long pattern": lambda: selectors("a" * 1_000_000, 1, 1),
}


def _peak_mb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1000


def measure(post, at_once=1):
    """It gives up on a server past 2 GB or 15 s of CPU for each request."""
    with TemporaryDirectory() as home, Server(Path(home)) as server, ThreadPoolExecutor(at_once) as pool:
        Post(wire.INGEST_PATH, upload({})).to(server.http).raise_for_status()
        server.http.timeout, process = 600, psutil.Process(server.process.pid)
        time.sleep(0.5)
        memory, seconds = _peak_mb(process), sum(process.cpu_times()[:2])
        asked, grown, spent = [pool.submit(post.to, server.http) for _ in range(at_once)], 0, 0
        while grown < 2000 and spent < 15 * at_once:
            waiting = wait(asked, 0.1).not_done
            grown, spent = _peak_mb(process) - memory, sum(process.cpu_times()[:2]) - seconds
            if not waiting:
                break
        server.kill()
    reply = None if waiting else asked[-1].result()
    outcome = f"{reply.status_code} {reply.text[:110] if reply.is_error else ''!r}" if reply else "gave up"
    return f"{len(post.body) / MIB:5.1f} MiB {grown:5.0f} MB {spent:5.1f} s  {outcome}"


if __name__ == "__main__":
    for name, make in (REAL | CONTRIVED).items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            print(f"{name:44}{measure(make())}", flush=True)
    if not sys.argv[1:] or "at once" in sys.argv[1:]:
        print(f"{'24 times 20,000 open phases at once':44}{measure(REAL['20,000 open phases'](), 24)}")
