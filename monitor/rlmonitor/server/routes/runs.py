"""Runs, and what they have recorded."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query

from rlmonitor.schema.errors import NotFound
from rlmonitor.schema.histogram import BUCKET_BOUNDS
from rlmonitor.server.replies import Json, OneAttempt, RunParameter, TheMonitor, Time
from rlmonitor.store.attempts import attempts_to_show, read_attempts, read_config
from rlmonitor.store.downsample import choose_points
from rlmonitor.store.metrics import read_metrics
from rlmonitor.store.series import SeriesReader
from rlmonitor.store.timeline import END_OF_TIME, TimelineReader, Window
from rlmonitor.views.json_numbers import json_number, json_numbers

router = APIRouter(prefix="/api/v1", tags=["runs"])


@router.get("/runs")
def runs(monitor: TheMonitor) -> Json:
    """Every run, newest first."""
    return Json(monitor.summaries())


@router.delete("/runs")
def remove(run: RunParameter, monitor: TheMonitor, force: bool = False) -> Json:
    monitor.remove(run, force=force)
    return Json({"removed": run})


@router.get("/run")
def describe(run: RunParameter, monitor: TheMonitor) -> Json:
    """A run's summary, its keys, and its attempts with their configurations."""
    with monitor.read(run) as database:
        attempts = read_attempts(database)
        listed = [{**msgspec.structs.asdict(each), "config": read_config(database, each.attempt)} for each in attempts]
        keys = SeriesReader(database, attempts).keys()
    summary = msgspec.structs.asdict(monitor.summary(run))
    return Json({**summary, "config": listed[-1]["config"], "keys": keys, "attempts": listed})


@router.get("/series")
def series(
    run: RunParameter,
    key: str,
    monitor: TheMonitor,
    points: Annotated[int | None, Query(ge=1, description="At most this many, with spikes kept")] = None,
    attempt: OneAttempt = None,
    times: Annotated[bool, Query(description="Also give `times_ns`")] = False,
) -> Json:
    with monitor.read(run) as database:
        reader = SeriesReader(database, attempts_to_show(database, attempt))
        found = reader.series(key)
        if not len(found) and key not in reader.keys():  # noqa: SIM118
            raise NotFound(f"{run} has no key {key!r}")
    if points is not None:
        found = found[choose_points(found.values, points)]
    reply = {"steps": found.steps.tolist(), "values": json_numbers(found.values)}
    return Json({**reply, "times_ns": found.times_ns.tolist()} if times else reply)


@router.get("/phases")
def phases(
    run: RunParameter,
    monitor: TheMonitor,
    start_ns: Time = 0,
    end_ns: Time = END_OF_TIME,
    limit: Annotated[int, Query(ge=1, le=1_000_000)] = 100_000,
    lane: str | None = None,
    name: str | None = None,
    attempt: OneAttempt = None,
) -> Json:
    """The phases that overlap a window, by start. Past the limit: the first after `start_ns`, or else the latest."""
    with monitor.read(run) as database:
        reader = TimelineReader(database, attempts_to_show(database, attempt))
        return Json(reader.phases(Window(start_ns, end_ns, lane, name), limit))


@router.get("/metrics")
def metrics(run: RunParameter, monitor: TheMonitor, attempt: OneAttempt = None) -> Json:
    """The present value of each counter, gauge and histogram. A bucket is its upper bound and its own count."""
    with monitor.read(run) as database:
        found = read_metrics(database, attempts_to_show(database, attempt)[-1].attempt)
    bounds = [*BUCKET_BOUNDS, "+Inf"]
    return Json(
        [
            {
                "kind": each.kind,
                "name": each.name,
                "labels": each.labels,
                "value": json_number(each.value),
                "buckets": [(bounds[bucket], count) for bucket, count in sorted(each.buckets.items())],
            }
            for each in found
        ]
    )
