"""OTLP/HTTP, for spans from instrumented agents and tools."""

from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from rlmonitor.schema.errors import BadInput, MonitorError, TooLarge
from rlmonitor.schema.wording import encodable
from rlmonitor.server.bodies import json_body, take_body
from rlmonitor.server.otlp.encoding import JSON, PROTOBUF, decode_request, encode_reply
from rlmonitor.server.otlp.json_form import TraceRequest
from rlmonitor.server.otlp.receiver import RUN_HEADER, receive
from rlmonitor.server.replies import TheMonitor

router = APIRouter(tags=["opentelemetry"])


@router.post("/v1/traces", openapi_extra=json_body(TraceRequest))
async def traces(request: Request, monitor: TheMonitor) -> Response:
    """Puts spans on the timeline of the run that they name, or else of the only one that is running."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    packing = request.headers.get("content-encoding", "identity").lower()

    def reply(message: Message, status: int = 200) -> Response:
        answer_type = PROTOBUF if media_type == PROTOBUF else JSON
        return Response(encode_reply(message, answer_type), status, media_type=answer_type)

    def take(body: bytes) -> Message:
        decoded = decode_request(body, media_type, gzipped=packing == "gzip")
        return receive(monitor, decoded, unquote(request.headers.get(RUN_HEADER, "")))

    if media_type not in (PROTOBUF, JSON) or packing not in ("gzip", "identity"):
        return reply(Status(message=f"send {PROTOBUF} or {JSON}, plain or with gzip"), 415)
    try:
        return reply(await take_body(request, take, is_costly=packing == "gzip"))
    except MonitorError as error:
        status = 413 if isinstance(error, TooLarge) else 400 if isinstance(error, BadInput) else 503
        return reply(Status(message=encodable(str(error))), status)
