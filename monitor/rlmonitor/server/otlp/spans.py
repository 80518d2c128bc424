"""A span that came in, as a phase."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Attributes, Phase
from rlmonitor.schema.redaction import REDACTED, names_a_secret, redact_text
from rlmonitor.server.otlp import LANE_ATTRIBUTE, RUN_ATTRIBUTE
from rlmonitor.store.timeline import END_OF_TIME

_ID_BITS = 53  # exact in a browser
_OWN_ATTRIBUTES = 3  # the trace's id, and a name and a lane that did not fit


def plain_attributes(attributes: Iterable[KeyValue]) -> dict[str, Any]:
    return {each.key: _plain(each.key, each.value) for each in attributes if each.key}


def to_phase(span: Span, resource: dict[str, Any]) -> tuple[str, Phase]:
    """With the run that it names, if it names one."""
    if len(span.trace_id) != 16 or len(span.span_id) != 8 or not any(span.trace_id) or not any(span.span_id):
        raise BadInput("a span needs a trace id of 16 bytes and a span id of 8")
    if not 0 < span.start_time_unix_nano <= span.end_time_unix_nano <= END_OF_TIME:
        raise BadInput("a span needs a start and an end in Unix nanoseconds, in that order")
    own = plain_attributes(span.attributes)
    run = own.pop(RUN_ATTRIBUTE, None) or resource.get(RUN_ATTRIBUTE) or ""
    lane = own.pop(LANE_ATTRIBUTE, None) or resource.get(LANE_ATTRIBUTE) or resource.get("service.name") or "otlp"
    kept = list(own.items())[: limits.ATTRIBUTES - _OWN_ATTRIBUTES]
    attributes: Attributes = {name[: limits.NAME_CHARS]: _cell(value) for name, value in kept}
    failed = span.status.code == Status.STATUS_CODE_ERROR
    has_parent = any(span.parent_span_id) and span.parent_span_id != span.span_id
    return str(run), Phase(
        id=_number(span.trace_id + span.span_id),
        parent=_number(span.trace_id + span.parent_span_id) if has_parent else 0,
        lane=str(lane)[: limits.NAME_CHARS],
        name=_text(span.name)[: limits.NAME_CHARS] or "span",
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        error=_text(span.status.message) or "error" if failed else None,
        attributes={**attributes, "trace_id": span.trace_id.hex()},
    )


def _number(identity: bytes) -> int:
    return int.from_bytes(blake2b(identity, digest_size=8).digest(), "big") >> (64 - _ID_BITS) or 1


def _plain(name: str, value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind in ("string_value", "array_value", "bytes_value") and names_a_secret(name):
        return REDACTED
    if kind == "array_value":
        return [_plain(name, each) for each in value.array_value.values]
    if kind == "kvlist_value":
        return plain_attributes(value.kvlist_value.values)
    return getattr(value, kind) if kind else None


def _cell(value: Any) -> str | int | float | None:
    if value is None or isinstance(value, int | float):
        return value
    return _text(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _text(text: str) -> str:
    """Redacted before the last cut, so that no secret is cut out of its shape."""
    return redact_text(text[: 4 * limits.TEXT_CHARS])[: limits.TEXT_CHARS]
