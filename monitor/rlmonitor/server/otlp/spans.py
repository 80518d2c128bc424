"""A span that came in, as a phase."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Attributes, Phase
from rlmonitor.schema.redaction import REDACTED, names_a_secret, redact_text
from rlmonitor.server.otlp import LANE_ATTRIBUTE, RUN_ATTRIBUTE, json_form
from rlmonitor.store.timeline import END_OF_TIME

_SEARCHED_CHARS = 4 * limits.TEXT_CHARS  # for secrets. What lies under a longer key is taken for one
_MEMBERS = 2 * limits.TEXT_CHARS  # of a list or a map. More would be cut off in any case
_ID_BITS = 53  # exact in a browser
_OWN_ATTRIBUTES = 3  # the trace's id, and a name and a lane that did not fit
_is_secret = lru_cache(4096)(names_a_secret)
_Values = dict[str, AnyValue | json_form.AnyValue | None]


class Place(NamedTuple):
    run: str = ""
    lane: str = "otlp"


def place_of(resource: Resource | json_form.Resource | None) -> Place:
    """Where its spans go, unless they say otherwise."""
    values = _by_name(resource.attributes if resource else None)
    return _take_place(values, Place(lane=_take_name(values, "service.name") or Place().lane))


def to_phase(span: Span | json_form.Span, default: Place) -> tuple[str, Phase]:
    """With the run that it names, if it names one."""
    trace_id, span_id, parent_id, status = span.trace_id, span.span_id, span.parent_span_id, span.status
    start_ns, end_ns = span.start_time_unix_nano or 0, span.end_time_unix_nano or 0
    if len(trace_id) != 16 or len(span_id) != 8 or not any(trace_id) or not any(span_id):
        raise BadInput("a span needs a trace id of 16 bytes and a span id of 8")
    if not 0 < start_ns <= end_ns <= END_OF_TIME:
        raise BadInput("a span needs a start and an end in Unix nanoseconds, in that order")
    own = _by_name(span.attributes)
    run, lane = _take_place(own, default)
    kept = islice(own.items(), limits.ATTRIBUTES - _OWN_ATTRIBUTES)
    attributes: Attributes = {name[: limits.NAME_CHARS]: _cell(_plain(name, value)) for name, value in kept}
    return run, Phase(
        id=_number(trace_id + span_id),
        parent=_number(trace_id + parent_id) if any(parent_id) and parent_id != span_id else 0,
        lane=lane,
        name=_text(span.name or "")[: limits.NAME_CHARS] or "span",
        start_ns=int(start_ns),
        end_ns=int(end_ns),
        error=_text(status.message or "") or "error" if status and status.code == Status.STATUS_CODE_ERROR else None,
        attributes={**attributes, "trace_id": trace_id.hex()},
    )


def _by_name(attributes: Iterable[KeyValue | json_form.KeyValue] | None) -> _Values:
    return {key: each.value for each in attributes or () if (key := each.key)}


def _take_place(values: _Values, default: Place) -> Place:
    return Place(_take_name(values, RUN_ATTRIBUTE) or default.run, _take_name(values, LANE_ATTRIBUTE) or default.lane)


def _take_name(values: _Values, key: str) -> str:
    return str(_plain(key, values.pop(key)) or "")[: limits.NAME_CHARS] if key in values else ""


def _number(identity: bytes) -> int:
    return int.from_bytes(blake2b(identity, digest_size=8).digest(), "big") >> (64 - _ID_BITS) or 1


def _plain(name: str, value: AnyValue | json_form.AnyValue | None) -> Any:
    kind = value.WhichOneof("value") if value else None
    if kind in ("string_value", "array_value", "bytes_value") and (len(name) > _SEARCHED_CHARS or _is_secret(name)):
        return REDACTED
    content = getattr(value, kind) if kind else None
    if content and kind == "array_value":
        return [_plain(name, each) for each in islice(content.values or (), _MEMBERS)]
    if content and kind == "kvlist_value":
        return {key: _plain(key, each) for key, each in _by_name(islice(content.values or (), _MEMBERS)).items()}
    return content


def _cell(value: Any) -> str | int | float | None:
    if value is None or isinstance(value, (int, float)):
        return value
    return _text(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _text(text: str) -> str:
    """Redacted before the last cut, so that no secret is cut out of its shape. No secret has a space in it."""
    word_end = text.find(" ", limits.TEXT_CHARS, _SEARCHED_CHARS)
    return redact_text(text[: word_end if word_end > 0 else _SEARCHED_CHARS])[: limits.TEXT_CHARS]
