"""The two encodings of OTLP/HTTP."""

import base64
import gzip
import io
import zlib

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.limits import MIB

PROTOBUF, JSON = "application/x-protobuf", "application/json"
INFLATED_BYTES = 64 * MIB


def decode_request(body: bytes, media_type: str, *, gzipped: bool) -> ExportTraceServiceRequest:
    body, request = _inflate(body) if gzipped else body, ExportTraceServiceRequest()
    try:
        if media_type == PROTOBUF:
            request.ParseFromString(body)
        elif body:
            json_format.Parse(body, request, ignore_unknown_fields=True)
            _restore_hex_ids(request)
    except (DecodeError, json_format.ParseError, ValueError, RecursionError) as error:
        raise BadInput(f"the body is not an OTLP trace request in {media_type}: {str(error)[:200]}") from error
    return request


def encode_reply(message: Message, media_type: str) -> bytes:
    encoded: bytes = (
        json_format.MessageToJson(message, indent=None).encode() if media_type == JSON else message.SerializeToString()
    )
    return encoded


def _inflate(body: bytes) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(INFLATED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"the body is not valid gzip: {error}") from error
    if len(inflated) > INFLATED_BYTES:
        raise TooLarge(f"the request unpacks to more than the limit of {INFLATED_BYTES // MIB} MiB")
    return inflated


def _restore_hex_ids(request: ExportTraceServiceRequest) -> None:
    """OTLP writes ids in hex. Protobuf has read them as base64, which makes them half as long again."""
    for span in (span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans):
        for field, size in (("trace_id", 16), ("span_id", 8), ("parent_span_id", 8)):
            if len(misread := getattr(span, field)) == size * 3 // 2:
                setattr(span, field, base64.b16decode(base64.b64encode(misread), casefold=True))
