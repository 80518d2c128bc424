"""Alerts, their silences, and Alertmanager's webhook."""

import time
from typing import Annotated

import msgspec
from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from rlmonitor.alerts import outside
from rlmonitor.alerts.silences import Silence
from rlmonitor.schema.alerts import FORWARDED_ALERT
from rlmonitor.schema.errors import NotFound
from rlmonitor.schema.records import Name
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import Json, TheMonitor, read_json
from rlmonitor.store.alerts import read_alerts

router = APIRouter(prefix="/api/v1", tags=["alerts"])


class SilenceRequest(msgspec.Struct, forbid_unknown_fields=True):
    run: str  # empty for alerts that belong to no run
    alert: Name
    seconds: Annotated[float, msgspec.Meta(gt=0, le=1e9)] | None = None


@router.get("/alerts")
def alerts(monitor: TheMonitor, run: str | None = None) -> Json:
    """All of a run's alerts, in the order that they fired. Without a run, all that are firing anywhere."""
    names = [run] if run else [each.run for each in monitor.summaries() if each.critical or each.warnings]
    found = [] if run else monitor.desk.general_alerts()
    for name in names:
        with monitor.read(name) as database:
            found += read_alerts(database)
    for alert in found:
        alert.silenced = monitor.desk.silences.covers(alert)
    return Json([alert for alert in found if run or alert.firing])


@router.get("/silences")
def silences(monitor: TheMonitor, run: str | None = None) -> Json:
    return Json(monitor.desk.silences.of(run))


@router.post("/silences")
async def silence(request: Request, monitor: TheMonitor) -> Json:
    """Takes `{"run", "alert", "seconds"}`, where `alert` is a name and no `seconds` means for good."""
    wanted = await read_json(request, SilenceRequest)
    if wanted.run:
        monitor.summary(wanted.run)
    made = Silence(wanted.run, wanted.alert, time.time_ns() + int(wanted.seconds * 1e9) if wanted.seconds else None)
    await run_in_threadpool(monitor.desk.silences.add, made)
    return Json(made)


@router.delete("/silences")
def lift(run: str, alert: str, monitor: TheMonitor) -> Json:
    if not monitor.desk.silences.lift(run, alert):
        raise NotFound(f"{alert} is not silenced in {run!r}")
    return Json({"lifted": alert})


@router.post("/alertmanager")
async def alertmanager(request: Request, monitor: TheMonitor) -> Json:
    """Alertmanager's webhook. An alert with the label `run` joins that run's alerts."""
    arrived = [each for each in (await read_json(request, outside.Webhook)).alerts if each.name != FORWARDED_ALERT]
    for each in arrived:
        await run_in_threadpool(_enter, monitor, each)
    return Json({"taken": len(arrived)})


def _enter(monitor: Monitor, arrived: outside.OutsideAlert) -> None:
    try:
        with monitor.write(arrived.labels.get("run", "")) as run, run.change():
            attempt = run.writer.attempts.all[-1]
            notify = run.judging_of(attempt).settings.notify and attempt.watched
            outside.enter(arrived, run.ledger, attempt.attempt, attempt.step, notify=notify)
    except NotFound:
        monitor.desk.enter_general(arrived)
