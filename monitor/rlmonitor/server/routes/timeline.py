"""What the timeline page draws. Times in replies are Unix milliseconds, unless their names say otherwise."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import STEP_MAGNITUDE
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import Json, RunParameter, TheMonitor, Time
from rlmonitor.store.attempts import attempts_to_show
from rlmonitor.store.timeline import END_OF_TIME, Window
from rlmonitor.views.devices import idle_devices, utilisation_lanes
from rlmonitor.views.timeline.breakdown import break_down
from rlmonitor.views.timeline.chrome import chrome_trace
from rlmonitor.views.timeline.lanes import lanes_in
from rlmonitor.views.timeline.scan import Phases
from rlmonitor.views.timeline.steps import StepClock
from rlmonitor.views.timeline.trace import trace_of

router = APIRouter(prefix="/api/v1/timeline", tags=["pages"])
Lanes = Annotated[str, Query(description="Only lanes whose names have one of these words")]
_RULER_STEPS = 30


@contextmanager
def _reading(monitor: Monitor, run: str) -> Iterator[tuple[Connection, Phases]]:
    with monitor.read(run) as database:
        yield database, Phases(database, attempts_to_show(database, None), time.time_ns())


def _window(start_ns: int, end_ns: int) -> Window:
    if end_ns <= start_ns:
        raise BadInput("end_ns must come after start_ns")
    return Window(start_ns, end_ns)


@router.get("")
def timeline(
    run: RunParameter,
    monitor: TheMonitor,
    start_ns: Time = 0,
    end_ns: Time = END_OF_TIME,
    lanes: Lanes = "",
    bins: Annotated[int, Query(ge=1, le=2000)] = 600,
) -> Json:
    """The lanes of a window, which by default is the whole run. `extent` is null while the run has no phases."""
    _window(start_ns, end_ns)
    with _reading(monitor, run) as (database, phases):
        if (extent := phases.extent()) is None:
            return Json({"extent": None, "live": phases.running})
        start_ns = start_ns or min(extent[0], end_ns - 1)
        window = Window(start_ns, max(extent[1], start_ns + 1) if end_ns == END_OF_TIME else end_ns)
        clock = StepClock(database, phases.attempts, monitor.summary(run).reward_key, phases.now_ns)
        bins = clock.even_bins(window, bins)
        return Json(
            {
                "bins": bins,
                "extent": [extent[0] / 1e6, extent[1] / 1e6],
                "range": [window.start_ns / 1e6, window.end_ns / 1e6],
                "live": phases.running,
                "now": phases.now_ns / 1e6,
                "names": phases.names,
                "lanes": lanes_in(phases, window, lanes, bins) + utilisation_lanes(database, window, bins),
                "steps": clock.ruler(window, _RULER_STEPS),
            }
        )


@router.get("/step")
def step_breakdown(
    run: RunParameter,
    monitor: TheMonitor,
    step: Annotated[int | None, Query(ge=-STEP_MAGNITUDE, le=STEP_MAGNITUDE)] = None,
    at_ns: Annotated[int | None, Query(ge=0, le=END_OF_TIME)] = None,
) -> Json:
    """Where the time went in a step, in the one that ran at a time, or else in the last. Null if there are none."""
    with _reading(monitor, run) as (database, phases):
        clock = StepClock(database, phases.attempts, monitor.summary(run).reward_key, phases.now_ns)
        if not len(clock.steps):
            return Json(None)
        place = clock.place_of(step, at_ns)
        window, steps = clock.window(place, phases), clock.steps
        return Json(
            {
                "step": int(steps[place]),
                "previous": int(steps[place - 1]) if place else None,
                "next": int(steps[place + 1]) if place + 1 < len(steps) else None,
                "in_progress": bool(steps[place] == clock.in_progress),
                "range": [window.start_ns / 1e6, window.end_ns / 1e6],
                "names": phases.names,
                "idle": idle_devices(database, window),
                "breakdown": break_down(phases, window),
            }
        )


@router.get("/trace")
def trace(run: RunParameter, monitor: TheMonitor, process: int, id: int, start_ns: Time, end_ns: Time) -> Json:
    """A phase that overlaps the window, with what is nested in it. On an agent's lane, its whole trajectory."""
    with _reading(monitor, run) as (_, phases):
        return Json(trace_of(phases, process, id, _window(start_ns, end_ns)))


@router.get("/chrome")
def chrome(
    run: RunParameter, monitor: TheMonitor, start_ns: Time = 0, end_ns: Time = END_OF_TIME, lanes: Lanes = ""
) -> StreamingResponse:
    """A window as Chrome trace JSON, for Perfetto."""
    with _reading(monitor, run) as (_, phases):
        return StreamingResponse(chrome_trace(phases, _window(start_ns, end_ns), lanes), media_type="application/json")
