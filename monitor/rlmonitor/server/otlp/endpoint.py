"""Sends phases to an OTLP endpoint, as spans of the OpenTelemetry SDK."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from importlib.metadata import version

import requests
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from rlmonitor.schema.runs import Attempt
from rlmonitor.server.otlp import LANE_ATTRIBUTE, RUN_ATTRIBUTE
from rlmonitor.server.otlp.tail import Rooted
from rlmonitor.settings.otlp import OtlpSettings

log = logging.getLogger("rlmonitor")
_PATH = "/v1/traces"
_NEVER_TAKEN = (400, 413, 422)
_SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835  # odd, so that distinct phases get distinct ids
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


class Endpoint:
    def __init__(self, url: str, settings: OtlpSettings) -> None:
        # The SDK logs each retry, with the URL and any password in it.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.CRITICAL)
        session = requests.Session()
        session.hooks["response"].append(self._note_status)
        self._exporter = OTLPSpanExporter(
            endpoint=url.rstrip("/").removesuffix(_PATH) + _PATH,
            headers=settings.headers,
            timeout=settings.timeout_seconds,
            compression=Compression.Gzip,
            session=session,
        )
        self._scope = InstrumentationScope("rlmonitor", version("rlmonitor"))
        self._status: int | None = None
        self._complaint = ""

    def send(self, run: str, attempt: Attempt, phases: Sequence[Rooted]) -> bool:
        """False if they must be sent again."""
        resource = Resource({"service.name": run, RUN_ATTRIBUTE: run, "rlmonitor.attempt": attempt.attempt})
        spans = [self._span(each, f"{run}/{attempt.started_ns}", resource) for each in phases]
        self._status, complaint = None, ""
        try:
            sent = self._exporter.export(spans) == SpanExportResult.SUCCESS
        except requests.RequestException:
            sent = False
        refused = self._status in _NEVER_TAKEN
        if not sent:
            cause = f"answers {self._status}" if self._status else "does not answer"
            complaint = f"The OTLP endpoint {cause}. " + ("Those spans are skipped." if refused else "Spans wait.")
        if complaint != self._complaint:
            log.warning("%s", complaint or "The OTLP endpoint takes spans again.")
        self._complaint = complaint
        return sent or refused

    def _note_status(self, response: requests.Response, **_: object) -> None:
        self._status = response.status_code

    def _span(self, rooted: Rooted, attempt: str, resource: Resource) -> ReadableSpan:
        """Ids follow from the phase alone, so a span that is sent twice is the same span."""
        phase, salt = rooted.phase, _salt(attempt, rooted.phase.process)
        trace_id = (salt + rooted.root * _SCATTER) % 2**128

        def context(number: int) -> SpanContext:
            return SpanContext(trace_id, ((salt >> 64) + number * _SCATTER) % 2**64, False, _SAMPLED)

        attributes = {name: value for name, value in phase.attributes.items() if value is not None}
        return ReadableSpan(
            phase.name,
            context(phase.id),
            context(phase.parent) if phase.parent else None,
            resource,
            {**attributes, LANE_ATTRIBUTE: phase.lane},
            status=Status(StatusCode.ERROR, phase.error) if phase.error else Status(),
            start_time=phase.start_ns,
            end_time=phase.end_ns,
            instrumentation_scope=self._scope,
        )


@lru_cache(maxsize=4096)
def _salt(attempt: str, process: int) -> int:
    return int.from_bytes(blake2b(f"{attempt}/{process}".encode(), digest_size=16).digest(), "big")
