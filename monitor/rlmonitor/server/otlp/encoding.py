"""The two encodings of OTLP/HTTP."""

import gzip
import io
import zlib
from functools import cache
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.limits import DECODED_BYTES, MIB
from rlmonitor.schema.weighing import too_heavy, weigh_json
from rlmonitor.server.otlp.json_form import TraceRequest

PROTOBUF, JSON = "application/x-protobuf", "application/json"
INFLATED_BYTES = 64 * MIB
Traces = ExportTraceServiceRequest | TraceRequest
# In bytes of memory.
_FIELD, _MESSAGE, _LARGE_MESSAGES = 24, 56, {"Span": 256, "Link": 128}


def decode_request(body: bytes, media_type: str, *, gzipped: bool) -> Traces:
    body = _inflate(body) if gzipped else body
    try:
        if media_type == JSON:
            weigh_json(body)
            return msgspec.json.decode(body or b"{}", type=TraceRequest, strict=False)  # numbers may be strings
        if max(_LARGE_MESSAGES.values()) * len(body) // 2 > DECODED_BYTES:
            _room_after(body, 0, len(body), ExportTraceServiceRequest.DESCRIPTOR, DECODED_BYTES)
        request: ExportTraceServiceRequest = ExportTraceServiceRequest.FromString(body)
    except (DecodeError, msgspec.DecodeError, UnicodeDecodeError, IndexError, RecursionError) as error:
        cause = "it is cut short" if isinstance(error, IndexError) else str(error)[:200]
        raise BadInput(f"the body is not an OTLP trace request in {media_type}: {cause}") from error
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


def _room_after(body: bytes, position: int, end: int, descriptor: Any, room: int) -> int:
    """Walks a protobuf message, and raises if it needs more memory than `room`. Protobuf has no such limit."""
    inner = _inner_messages(descriptor)
    while position < end:
        tag, position = (body[position], position + 1) if body[position] < 128 else _varint(body, position)
        if tag & 7 in (0, 2):
            size, position = (body[position], position + 1) if body[position] < 128 else _varint(body, position)
        if tag in inner:
            room = _room_after(body, position, position + size, inner[tag][0], room - inner[tag][1])
        else:
            room -= _FIELD
        position += size if tag & 7 == 2 else 8 if tag & 7 == 1 else 4 if tag & 7 == 5 else 0
        if room < 0:
            raise too_heavy()
    return room


@cache
def _inner_messages(descriptor: Any) -> dict[int, tuple[Any, int]]:
    """By tag, with their weights."""
    kinds = {each.number << 3 | 2: each.message_type for each in descriptor.fields if each.message_type}
    return {tag: (kind, _LARGE_MESSAGES.get(kind.name, _MESSAGE)) for tag, kind in kinds.items()}


def _varint(body: bytes, position: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (body[position + place] & 127) << 7 * place
        if body[position + place] < 128:
            return value, position + place + 1
    raise DecodeError("a number is too long")
