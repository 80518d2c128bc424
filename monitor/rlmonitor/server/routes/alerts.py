"""Alerts."""

from fastapi import APIRouter

from rlmonitor.server.replies import Json, TheMonitor
from rlmonitor.store.alerts import read_alerts

router = APIRouter(prefix="/api/v1", tags=["alerts"])


@router.get("/alerts")
def alerts(monitor: TheMonitor, run: str | None = None) -> Json:
    """All of a run's alerts, in the order that they fired. Without a run, those that are firing in any."""
    names = [run] if run else [each.run for each in monitor.summaries() if each.critical or each.warnings]
    found = []
    for name in names:
        with monitor.read(name) as database:
            found += [alert for alert in read_alerts(database) if run or alert.firing]
    return Json(found)
