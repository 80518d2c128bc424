"""A run's rollouts."""

from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from fastapi.responses import StreamingResponse
from msgspec.json import encode

from rlmonitor.rollouts.jsonl import rollout_line
from rlmonitor.schema.limits import MIB, STEP_MAGNITUDE
from rlmonitor.server.replies import Json, OneAttempt, RolloutId, RunParameter, TheMonitor, streamed
from rlmonitor.store.attempts import attempts_to_show
from rlmonitor.store.rollouts.reader import Filter, RolloutReader, SortKey
from rlmonitor.views.rollouts import Detail, to_reply

router = APIRouter(prefix="/api/v1", tags=["rollouts"])
TheFilter = Annotated[Filter, Depends()]


@router.get("/rollouts")
def rollouts(
    run: RunParameter,
    monitor: TheMonitor,
    wanted: TheFilter,
    offset: Annotated[int, Query(ge=0, le=STEP_MAGNITUDE)] = 0,
    limit: Annotated[int, Query(ge=0, le=100_000)] = 50,
    sort: SortKey = "step",
    order: Literal["asc", "desc"] = "asc",
    detail: Annotated[Detail, Query(description="`text` has no per-token fields; `preview` shortens text")] = "full",
    exact: Annotated[bool, Query(description="Count every match of `q`, however long it takes")] = False,
    attempt: OneAttempt = None,
) -> StreamingResponse:
    """A page of the stored rollouts. `kept` and `made` count all of the chosen steps, whatever the other filters."""

    def content() -> Iterator[bytes]:
        with monitor.read(run) as database:
            reader, page = RolloutReader(database, attempts_to_show(database, attempt)), slice(offset, offset + limit)
            found = reader.find(wanted, page, sort=sort, descending=order == "desc", exact=exact)
            kept, made = reader.kept_and_made(wanted)
            counts = {"total_is_exact": found.total_is_exact, "kept": kept, "made": made, "is_sample": kept < made}
            text = bytearray(encode({"total": found.total, **counts, "rollouts": []}).removesuffix(b"]}"))
            for place, each in enumerate(reader.read(found.ids, tokens=detail == "full")):
                text += b"," * bool(place) + encode(to_reply(each, detail))
                if len(text) > MIB:
                    yield bytes(text)
                    text.clear()
        yield bytes(text + b"]}")

    return streamed(content(), "application/json")


@router.get("/rollout")
def rollout(run: RunParameter, id: RolloutId, monitor: TheMonitor) -> Json:
    """One rollout in full, the text of its group, its own place in that list, and the counts of its step."""
    with monitor.read(run) as database:
        reader = RolloutReader(database, [])
        (own,), members = reader.read([id]), reader.group_of(id)
        group = [to_reply(each, "text") for each in reader.read(members, tokens=False)]
        step = reader.step_of(own)
    return Json({"rollout": to_reply(own, "full"), "group": group, "member": members.index(id), "step": step})


@router.get("/rollouts/steps")
def steps(
    run: RunParameter,
    monitor: TheMonitor,
    step_min: int | None = None,
    step_max: int | None = None,
    validation: bool | None = None,
    attempt: OneAttempt = None,
) -> Json:
    """Each step that has rollouts, with how many were made and kept."""
    with monitor.read(run) as database:
        reader = RolloutReader(database, attempts_to_show(database, attempt))
        return Json(reader.steps(Filter(step_min=step_min, step_max=step_max, validation=validation)))


@router.get("/rollouts/export")
def export(run: RunParameter, monitor: TheMonitor, wanted: TheFilter, attempt: OneAttempt = None) -> StreamingResponse:
    """JSON Lines that `rlmonitor import` reads."""

    def content() -> Iterator[str]:
        lines, size = [], 0
        with monitor.read(run) as database:
            reader = RolloutReader(database, attempts_to_show(database, attempt))
            totals = {(each.step, each.validation): each.total for each in reader.steps(wanted)}
            for each in reader.read(reader.find(wanted).ids):
                total = totals[each.step, each.validation]
                lines.append(rollout_line(each.rollout, step=each.step, validation=each.validation, total=total))
                if (size := size + len(lines[-1])) > MIB:
                    yield "".join(lines)
                    lines, size = [], 0
        yield "".join(lines)

    return streamed(content(), "application/x-ndjson")
