"""What the pages of runs, alerts and comparisons draw."""

import math
from typing import Annotated

from fastapi import APIRouter, Query

from rlmonitor.server.replies import Json, RunParameter, TheMonitor, Time
from rlmonitor.store.alerts import read_alerts
from rlmonitor.store.attempts import attempts_to_show, read_attempts, read_config
from rlmonitor.store.series import SeriesReader
from rlmonitor.store.timeline import END_OF_TIME, Window
from rlmonitor.views.comparison import differences
from rlmonitor.views.curves import Axis, curve, within
from rlmonitor.views.devices import hardware_charts
from rlmonitor.views.overview import overview
from rlmonitor.web.runbooks import runbooks

router = APIRouter(prefix="/api/v1", tags=["pages"])


@router.get("/overview")
def run_overview(run: RunParameter, monitor: TheMonitor) -> Json:
    """A run's summary, health, alerts, main signals and keys."""
    summary = monitor.summary(run)
    with monitor.read(run) as database:
        attempts, alerts = attempts_to_show(database, None), read_alerts(database)
        keys = SeriesReader(database, attempts).keys()
    for alert in alerts:
        alert.silenced = monitor.desk.silences.covers(alert)
    return Json(overview(summary, attempts, keys, alerts))


@router.get("/curves")
def curves(
    run: RunParameter,
    key: Annotated[list[str], Query(max_length=256)],
    monitor: TheMonitor,
    axis: Axis = "step",
    low: Annotated[float, Query(description="A step, or Unix milliseconds")] = -math.inf,
    high: float = math.inf,
    points: Annotated[int, Query(ge=4, le=20_000)] = 1000,
    until_attempt: Annotated[int | None, Query(description="The run as it stood in this attempt")] = None,
) -> Json:
    """For each key, its points within a range, with spikes kept. A key that the run lacks has none."""
    with monitor.read(run) as database:
        attempts = read_attempts(database)
        last = next((place for place, each in enumerate(attempts) if each.attempt == until_attempt), len(attempts))
        reader = SeriesReader(database, attempts[: last + 1])
        return Json([curve(within(reader.series(each), axis, low, high), points) for each in key])


@router.get("/hardware/charts")
def charted_hardware(run: RunParameter, monitor: TheMonitor, start_ns: Time = 0, end_ns: Time = END_OF_TIME) -> Json:
    """The main hardware quantities: a line for each of a few devices, or else their mean and extremes."""
    with monitor.read(run) as database:
        return Json(hardware_charts(database, Window(start_ns, end_ns)))


@router.get("/differences")
def config_differences(run: Annotated[list[str], Query(max_length=64)], monitor: TheMonitor) -> Json:
    """The settings in which the runs' newest attempts differ."""
    configs = []
    for name in run:
        with monitor.read(name) as database:
            configs.append(read_config(database, read_attempts(database)[-1].attempt))
    return Json(differences(configs))


@router.get("/notices")
def notices(monitor: TheMonitor) -> Json:
    """The alerts that are firing and belong to no run."""
    return Json([alert for alert in monitor.desk.general_alerts() if alert.firing])


@router.get("/runbooks")
def all_runbooks() -> Json:
    """Each alert's runbook, as HTML."""
    return Json(runbooks())
