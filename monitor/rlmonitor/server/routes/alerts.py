"""Alerts, their silences, and Alertmanager's webhook."""

import time
from collections import defaultdict
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from rlmonitor.alerts import outside
from rlmonitor.alerts.silences import Silence
from rlmonitor.schema.alerts import FORWARDED_ALERT
from rlmonitor.schema.errors import NotFound, TooLarge
from rlmonitor.schema.limits import WEBHOOK_ALERTS
from rlmonitor.schema.records import Name
from rlmonitor.server.bodies import json_body, take_json
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import Json, TheMonitor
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


@router.post("/silences", openapi_extra=json_body(SilenceRequest))
async def silence(request: Request, monitor: TheMonitor) -> Json:
    """Takes `{"run", "alert", "seconds"}`, where `alert` is a name and no `seconds` means for good."""
    return Json(await take_json(request, SilenceRequest, partial(_silence, monitor)))


@router.delete("/silences")
def lift(run: str, alert: str, monitor: TheMonitor) -> Json:
    if not monitor.desk.silences.lift(run, alert):
        raise NotFound(f"{alert} is not silenced in {run!r}")
    return Json({"lifted": alert})


@router.post("/alertmanager", openapi_extra=json_body(outside.Webhook))
async def alertmanager(request: Request, monitor: TheMonitor) -> Json:
    """Alertmanager's webhook. An alert with the label `run` joins that run's alerts."""
    taken, without_a_run, left_out = await take_json(request, outside.Webhook, partial(_enter_in_runs, monitor))
    for each in without_a_run:  # each is slow, and uploads must not wait for them
        await run_in_threadpool(monitor.desk.enter_general, each)
    if left_out:
        raise TooLarge(f"the first {WEBHOOK_ALERTS:,} alerts are taken, and the other {left_out:,} are past the limit")
    return Json({"taken": taken})


def _silence(monitor: Monitor, wanted: SilenceRequest) -> Silence:
    if wanted.run:
        monitor.summary(wanted.run)
    made = Silence(wanted.run, wanted.alert, time.time_ns() + int(wanted.seconds * 1e9) if wanted.seconds else None)
    monitor.desk.silences.add(made)
    return made


def _enter_in_runs(monitor: Monitor, webhook: outside.Webhook) -> tuple[int, list[outside.OutsideAlert], int]:
    """Returns how many alerts are taken, those that belong to no run, and how many are left out."""
    arrived = [each for each in webhook.alerts if each.name != FORWARDED_ALERT]
    by_run, known = defaultdict(list), {summary.run for summary in monitor.summaries()}
    for each in arrived[:WEBHOOK_ALERTS]:
        by_run[each.labels["run"] if each.labels.get("run") in known else ""].append(each)
    without_a_run = by_run.pop("", [])
    for name, own in by_run.items():
        try:
            with monitor.write(name) as run, run.change():
                attempt = run.writer.attempts.all[-1]
                notify = run.judging_of(attempt).settings.notify and attempt.watched
                for each in own:
                    outside.enter(each, run.ledger, attempt.attempt, attempt.step, notify=notify)
        except NotFound:  # it has just been removed
            without_a_run += own
    return min(len(arrived), WEBHOOK_ALERTS), without_a_run, max(len(arrived) - WEBHOOK_ALERTS, 0)
