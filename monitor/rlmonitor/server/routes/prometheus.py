"""What Prometheus calls. It gives up within seconds, so these take no turn among the server's other readers."""

import asyncio

from fastapi import APIRouter, Response

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.targets import parse_address
from rlmonitor.server.exporter import scrape
from rlmonitor.server.exporter.names import label_names
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import Json, TheMonitor

router = APIRouter(tags=["prometheus"])


@router.get("/metrics")
async def metrics(monitor: TheMonitor) -> Response:
    return Response(await asyncio.to_thread(scrape, monitor), media_type="text/plain; version=0.0.4; charset=utf-8")


@router.get("/api/v1/targets")
async def targets(monitor: TheMonitor) -> Json:
    """HTTP service discovery, for the endpoints of the runs that are running."""
    return await asyncio.to_thread(_target_groups, monitor)


def _target_groups(monitor: Monitor) -> Json:
    groups = []
    for run in monitor.open_runs():
        for target in run.newest[0].targets if run.newest and run.summary.state == "running" else ():
            try:
                scheme, address, path = parse_address(target.address)
            except BadInput:
                continue  # the client refuses these
            labels = {**label_names(target.labels), "job": target.job, "run": run.name}
            labels |= {} if scheme == "http" else {"__scheme__": scheme}
            labels |= {} if path == "/metrics" else {"__metrics_path__": path}
            groups.append({"targets": [address], "labels": labels})
    return Json(groups)
