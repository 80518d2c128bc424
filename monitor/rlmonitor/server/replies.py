"""What the routes have in common."""

import math
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from fastapi import Depends, Query, Request, Response
from numpy.typing import NDArray

from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.limits import MIB, REQUEST_BYTES
from rlmonitor.server.monitor import Monitor


async def _monitor(request: Request) -> Monitor:
    monitor: Monitor = request.app.state.monitor
    return monitor


Content = TypeVar("Content")
TheMonitor = Annotated[Monitor, Depends(_monitor)]
RunParameter = Annotated[str, Query(description="project/name")]


class Json(Response):
    """Encodes Structs, and is many times quicker than FastAPI's own encoder."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def json_number(value: float) -> float | str:
    """JSON has no words for these, and they are values."""
    return value if math.isfinite(value) else "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"


def json_numbers(values: NDArray[np.float64]) -> list[float | str]:
    numbers: list[float | str] = values.tolist()
    for position in np.flatnonzero(~np.isfinite(values)).tolist():
        numbers[position] = json_number(float(values[position]))
    return numbers


async def read_json(request: Request, kind: type[Content]) -> Content:
    try:
        return msgspec.json.decode(await read_body(request, 4 * MIB), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"the request is malformed: {error}") from error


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
