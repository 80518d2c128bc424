"""How many spans the server takes in and sends out, for a second of CPU.

python -m benchmarks.otlp_spans
"""

import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from starlette.testclient import TestClient

from benchmarks.report import report
from rlmonitor.schema.records import Batch, Job, Phase, Process, Start
from rlmonitor.schema.wire import Upload
from rlmonitor.server.app import create_app
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.otlp.encoding import PROTOBUF
from rlmonitor.server.otlp.export import SpanExport
from rlmonitor.server.otlp.tail import LOAD
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings

SPANS, REQUEST = 10 * LOAD, 512
ATTRIBUTES = {"turn": 3, "tool.name": "search", "query": "the sum of the first hundred primes"}


class Sink(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def exporting(monitor: Monitor) -> None:
    now_ns = time.time_ns()
    phases = [
        Phase(n, -(-n // 8) * 8 if n % 8 else 0, "agent", "tool", now_ns, now_ns + n, None, ATTRIBUTES)
        for n in range(1, SPANS + 1)
    ]
    for number, at in enumerate(range(0, SPANS, REQUEST)):
        batch = Batch(sender=Process(id="a"), sequence=number, start=Start(), phases=phases[at : at + REQUEST])
        monitor.store(Upload(job=Job(run="a/b", id="c", started_ns=now_ns), batches=[]), [batch])
    with HTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        export, before = SpanExport(monitor, f"http://127.0.0.1:{sink.server_port}"), time.thread_time()
        for _ in range(SPANS // LOAD):
            export.export_spans()
        report("phases exported", SPANS / (time.thread_time() - before), "/CPU s", at_least=5000)
        sink.shutdown()


def span_requests(total: int, in_each: int) -> list[bytes]:
    provider, memory = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    tracer = provider.get_tracer("benchmark")
    for _ in range(total):
        tracer.start_span("tool", attributes=ATTRIBUTES).end()
    spans = memory.get_finished_spans()
    return [encode_spans(spans[at : at + in_each]).SerializeToString() for at in range(0, total, in_each)]


def receiving(monitor: Monitor) -> None:
    bodies = span_requests(SPANS, REQUEST)
    http = TestClient(create_app(monitor, "t"), headers={"Authorization": "Bearer t", "Content-Type": PROTOBUF})
    before = time.process_time()
    for body in bodies:
        http.post("/v1/traces", content=body).raise_for_status()
    report("spans received as protobuf", SPANS / (time.process_time() - before), "/CPU s", at_least=10_000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        served = Monitor(Home(home), Settings())
        exporting(served)
        receiving(served)
        served.close()
