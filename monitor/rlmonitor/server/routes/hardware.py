"""A run's hardware readings."""

from typing import Annotated

from fastapi import APIRouter, Query

from rlmonitor.schema.hardware import Scope
from rlmonitor.server.replies import Json, RunParameter, TheMonitor, Time
from rlmonitor.store.readings import DEFAULT_POINTS, read_readings
from rlmonitor.store.timeline import END_OF_TIME

router = APIRouter(prefix="/api/v1", tags=["hardware"])


@router.get("/hardware")
def hardware(
    run: RunParameter,
    monitor: TheMonitor,
    quantity: str = "utilization_ratio",
    scope: Scope | None = None,
    start_ns: Time = 0,
    end_ns: Time = END_OF_TIME,
    points: Annotated[int, Query(ge=1, le=1_000_000, description="At most this many for each series")] = DEFAULT_POINTS,
) -> Json:
    """One quantity over time, for each device or each host."""
    with monitor.read(run) as database:
        return Json(read_readings(database, quantity, scope=scope, start_ns=start_ns, end_ns=end_ns, points=points))
