"""What the routes have in common."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from rlmonitor.schema.limits import STEP_MAGNITUDE
from rlmonitor.server.monitor import Monitor
from rlmonitor.store.timeline import END_OF_TIME


async def _monitor(request: Request) -> Monitor:
    monitor: Monitor = request.app.state.monitor
    return monitor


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


def streamed(pieces: Iterator[bytes] | Iterator[str], media_type: str) -> StreamingResponse:
    """The first piece is made before the reply starts, so that a refusal still gets its status."""
    return StreamingResponse(chain([next(pieces, b"")], pieces), media_type=media_type)
