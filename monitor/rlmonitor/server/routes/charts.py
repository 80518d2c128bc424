"""What the pages of runs, alerts and comparisons draw."""

import math
from typing import Annotated

from fastapi import APIRouter, Query

from rlmonitor.schema.records import Start
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import Json, RunParameter, TheMonitor
from rlmonitor.store.alerts import read_alerts
from rlmonitor.store.attempts import attempts_to_show, read_attempts
from rlmonitor.store.notes import read_note, start_of
from rlmonitor.store.series import SeriesReader
from rlmonitor.views.comparison import differences
from rlmonitor.views.curves import Axis, curve, within
from rlmonitor.views.overview import Overview, overview
from rlmonitor.web.runbooks import runbooks

router = APIRouter(prefix="/api/v1", tags=["pages"])


def read_overview(monitor: Monitor, run: str, attempt: int | None = None) -> Overview:
    summary = monitor.summary(run)
    with monitor.read(run) as database:
        attempts = attempts_to_show(database, attempt)
        alerts = [alert for alert in read_alerts(database) if attempt in (None, alert.attempt)]
        return overview(summary, attempts, SeriesReader(database, attempts).keys(), alerts)


@router.get("/overview")
def run_overview(run: RunParameter, monitor: TheMonitor) -> Json:
    """A run's summary, health, alerts, main signals and keys."""
    return Json(read_overview(monitor, run))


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


@router.get("/differences")
def config_differences(run: Annotated[list[str], Query(max_length=64)], monitor: TheMonitor) -> Json:
    """The settings in which the runs' newest attempts differ."""
    configs = []
    for name in run:
        with monitor.read(name) as database:
            start = read_note(database, start_of(read_attempts(database)[-1].attempt), Start)
        configs.append(start.config if start else {})
    return Json(differences(configs))


@router.get("/runbooks")
def all_runbooks() -> Json:
    """Each alert's runbook, as HTML."""
    return Json(runbooks())
