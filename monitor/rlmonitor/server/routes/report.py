"""A run's page as one file."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from msgspec import Raw

from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.server.replies import OneAttempt, RunParameter, TheMonitor
from rlmonitor.server.routes.runs import describe, metrics
from rlmonitor.server.summary import summarise
from rlmonitor.store.alerts import read_alerts
from rlmonitor.store.attempts import attempts_to_show
from rlmonitor.store.series import SeriesReader
from rlmonitor.store.timeline import Window
from rlmonitor.views.devices import hardware_charts
from rlmonitor.views.exported_steps import exported_steps
from rlmonitor.views.overview import overview
from rlmonitor.web.report import render_report

router = APIRouter(prefix="/api/v1", tags=["pages"])
Steps = Annotated[str | None, Query(description="Include these steps' rollouts, as in 40,100-104")]


@router.get("/report")
def report(run: RunParameter, monitor: TheMonitor, attempt: OneAttempt = None, steps: Steps = None) -> Response:
    """HTML that opens offline."""
    summary = monitor.summary(run)
    with monitor.read(run) as database:
        attempts = attempts_to_show(database, attempt)
        reader = SeriesReader(database, attempts)
        alerts = [alert for alert in read_alerts(database) if attempt in (None, alert.attempt)]
        window = Window()
        if attempt is not None:
            key, window = summary.reward_key, Window(attempts[0].started_ns, attempts[0].heard_ns)
            latest = dict(zip([key or ""], reader.series(key or "").values[-1:].tolist(), strict=False))
            summary = summarise(run, attempts, latest, key, [], [alert for alert in alerts if alert.firing])
        replies: dict[str, object] = {
            "run": Raw(describe(run, monitor).body),
            "metrics": Raw(metrics(run, monitor, attempt).body),
            "hardware/charts": hardware_charts(database, window),
            "attempt": attempt,
        }
        if steps is not None:
            replies["rollouts"] = exported_steps(database, attempts, steps, load_algorithms(monitor.home))
        page = render_report(overview(summary, attempts, reader.keys(), alerts), reader.series, replies)
    return HTMLResponse(page, headers={"Content-Disposition": "attachment"})
