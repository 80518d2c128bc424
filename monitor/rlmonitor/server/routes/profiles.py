"""The results of `rlmonitor profile` that are attached to a run."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from rlmonitor.profiles.results import Worker
from rlmonitor.profiles.sharing import ATTACHMENT_BYTES, Profile
from rlmonitor.profiles.view import view_of
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import NAME_CHARS
from rlmonitor.server.bodies import decode_json, json_body, take_body
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.open_run import OpenRun
from rlmonitor.server.replies import Json, RunParameter, TheMonitor
from rlmonitor.store import profiles as stored
from rlmonitor.web.profile_report import render_profile

router = APIRouter(prefix="/api/v1", tags=["profiles"])
ProfileId = Annotated[str, Query(alias="id")]


@router.get("/profiles")
def profiles(run: RunParameter, monitor: TheMonitor) -> Json:
    """Newest first."""
    with monitor.read(run) as database:
        return Json(stored.list_profiles(database))


@router.post("/profiles", openapi_extra=json_body(Profile))
async def attach(run: RunParameter, request: Request, monitor: TheMonitor) -> Json:
    """Takes `{"name", "result"}`, with what `profile --json` prints. A result that the run has is not added again."""
    return Json(await take_body(request, lambda body: _attach(monitor, run, body), ATTACHMENT_BYTES))


@router.delete("/profiles")
def remove(run: RunParameter, profile_id: ProfileId, monitor: TheMonitor) -> Json:
    with _writing(monitor, run) as opened:
        stored.require_profile(opened.writer.database, profile_id)
        with opened.change():
            stored.remove_profile(opened.writer.database, profile_id)
    return Json({"removed": profile_id})


@router.get("/profiles/view")
def view(run: RunParameter, profile_id: ProfileId, monitor: TheMonitor) -> Json:
    """One profile, with its times counted from `origin_ns`."""
    return Json(view_of(_read(monitor, run, profile_id)))


@router.get("/profiles/report")
def report(run: RunParameter, profile_id: ProfileId, monitor: TheMonitor) -> Response:
    """HTML that opens offline."""
    return HTMLResponse(render_profile(_read(monitor, run, profile_id)), headers={"Content-Disposition": "attachment"})


@contextmanager
def _writing(monitor: Monitor, run: str) -> Iterator[OpenRun]:
    """A run that ended long ago is closed again at once, so that it does not linger in /metrics a second time."""
    was_open = any(each.name == run for each in monitor.open_runs())
    with monitor.write(run) as opened:
        if not was_open:
            opened.touched -= monitor.settings.linger_seconds
        yield opened


def _read(monitor: Monitor, run: str, profile_id: str) -> Profile:
    with monitor.read(run) as database:
        return msgspec.json.decode(stored.read_profile(database, profile_id), type=Profile)


def _attach(monitor: Monitor, run: str, body: bytes) -> stored.Attached:
    new, content = _checked(body)
    with _writing(monitor, run) as opened:
        if known := stored.find_profile(opened.writer.database, new.id):
            return known
        stored.require_room(opened.writer.database, new)  # a refusal inside `change` would close the run's file
        with opened.change():
            stored.add_profile(opened.writer.database, new, msgspec.Raw(content))
    return new


def _checked(body: bytes) -> tuple[stored.Attached, bytes]:
    """The decoded result is ten times the size, and is gone before the store makes its copies."""
    profile = decode_json(body, Profile, "this is not a result of `rlmonitor profile`")
    result = profile.result
    if not result.workers():
        raise BadInput("the result is empty")
    identity = hashlib.sha256(msgspec.json.encode(result)).hexdigest()[:16]
    content = msgspec.json.encode(profile)
    return stored.Attached(
        id=identity,
        kind=result.kind,
        name=profile.name[:NAME_CHARS],
        covers=_coverage(result.workers()),
        skipped=len(result.skipped),
        bytes=len(content),
        attached_ns=time.time_ns(),
    ), content


def _coverage(workers: Sequence[Worker]) -> str:
    """Such as "actor_update · 8 ranks · step 5"."""
    roles = {worker.role[:NAME_CHARS] for worker in workers}
    ranks = {f"rank {worker.rank}" for worker in workers if worker.rank is not None}
    steps = {f"step {worker.step}" for worker in workers if worker.step is not None}
    groups = (roles, "roles"), (ranks, "ranks"), (steps, "steps")
    return " · ".join(f"{len(some)} {noun}" if len(some) > 1 else min(some) for some, noun in groups if some)
