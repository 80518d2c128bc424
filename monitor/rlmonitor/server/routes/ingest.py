"""What collectors call."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from rlmonitor.schema import limits, wire
from rlmonitor.server.bodies import take_body
from rlmonitor.server.replies import Json, TheMonitor

router = APIRouter(tags=["ingest"])
Name = Annotated[str, Query(max_length=limits.NAME_CHARS)]


@router.post(wire.INGEST_PATH)
async def ingest(request: Request, monitor: TheMonitor) -> Json:
    """Stores a MessagePack upload: all of its batches or none, unless it is too large to decode at once."""
    return Json(await take_body(request, monitor.ingest, is_urgent=wire.looks_live))


@router.get(wire.WATCH_PATH)
async def watch(run: Name, job: Name, monitor: TheMonitor) -> StreamingResponse:
    """Stays open while the job lives, and carries lines of JSON to it."""
    lines = monitor.watchers.stream(run, job)
    return StreamingResponse(lines, media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"})
