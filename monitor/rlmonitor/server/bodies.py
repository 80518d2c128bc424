"""Takes the bodies of requests, so that many at once need no more memory than a few."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import msgspec
from fastapi import Request

from rlmonitor.schema.errors import BadInput, StoreError, TooLarge
from rlmonitor.schema.limits import MIB, REQUEST_BYTES
from rlmonitor.schema.weighing import weigh_json

Content = TypeVar("Content")
Reply = TypeVar("Reply")
SCHEMAS: dict[str, Any] = {}  # what the bodies in /openapi.json refer to
_SMALL_BYTES = 64 * 1024
# Apart, so that a running job never waits behind an import.
_FOR_SMALL = ThreadPoolExecutor(4, "rlmonitor-small-body")
_FOR_URGENT = ThreadPoolExecutor(2, "rlmonitor-urgent-body")
_FOR_LARGE = ThreadPoolExecutor(2, "rlmonitor-large-body")


async def take_body(
    request: Request,
    work: Callable[[bytes], Reply],
    limit: int = REQUEST_BYTES,
    *,
    is_costly: bool = False,
    is_urgent: Callable[[bytes], bool] = lambda _: False,
) -> Reply:
    """Calls `work` in its turn. Until then a large body waits on disk, so that a slow sender holds up no other.

    `is_costly` says that even a small body may take much memory. `is_urgent` is shown the start of a large one.
    """
    refusal = TooLarge(f"the request is over the limit of {limit / MIB:g} MiB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    monitor = request.app.state.monitor
    try:
        with SpooledTemporaryFile(MIB, dir=monitor.home.root) as file:
            async for piece in request.stream():
                if file.tell() + len(piece) > limit:
                    raise refusal
                file.write(piece)
            threads = _FOR_SMALL
            if is_costly or file.tell() > _SMALL_BYTES:
                file.seek(0)
                threads = _FOR_URGENT if is_urgent(file.read(_SMALL_BYTES)) else _FOR_LARGE
            file.seek(0)
            return await asyncio.wrap_future(threads.submit(lambda: work(file.read())))
    except OSError as error:
        reason = f"{monitor.home.root} can't take the request: {error.strerror}"
        monitor.complain(reason)
        raise StoreError(reason) from error


async def take_json(
    request: Request, kind: type[Content], work: Callable[[Content], Reply], *, is_costly: bool = False
) -> Reply:
    return await take_body(
        request, lambda body: work(decode_json(body, kind, "the request is malformed")), 4 * MIB, is_costly=is_costly
    )


def decode_json(body: bytes, kind: type[Content], complaint: str) -> Content:
    weigh_json(body)
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"{complaint}: {error}") from error


def json_body(kind: type) -> dict[str, Any]:
    """For a route's `openapi_extra`. FastAPI knows only the bodies that it decodes itself."""
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    SCHEMAS.update(components)
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
