"""What the routes have in common."""

from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, Query, Request, Response

from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.limits import MIB, REQUEST_BYTES, STEP_MAGNITUDE
from rlmonitor.server.monitor import Monitor
from rlmonitor.store.timeline import END_OF_TIME


async def _monitor(request: Request) -> Monitor:
    monitor: Monitor = request.app.state.monitor
    return monitor


Content = TypeVar("Content")
TheMonitor = Annotated[Monitor, Depends(_monitor)]
RunParameter = Annotated[str, Query(description="project/name")]
OneAttempt = Annotated[int | None, Query(description="Only this attempt")]
Time = Annotated[int, Query(ge=0, le=END_OF_TIME, description="Unix nanoseconds")]
RolloutId = Annotated[int, Query(ge=1, le=STEP_MAGNITUDE)]


class Json(Response):
    """Encodes Structs, and is many times quicker than FastAPI's own encoder."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def decode_json(body: bytes, kind: type[Content], complaint: str) -> Content:
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"{complaint}: {error}") from error


async def read_json(request: Request, kind: type[Content]) -> Content:
    return decode_json(await read_body(request, 4 * MIB), kind, "the request is malformed")


async def read_body(request: Request, limit: int = REQUEST_BYTES) -> bytes:
    refusal = TooLarge(f"the request is over the limit of {limit / MIB:g} MiB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    pieces, size = [], 0
    async for piece in request.stream():
        pieces.append(piece)
        size += len(piece)
        if size > limit:
            raise refusal
    return b"".join(pieces)
