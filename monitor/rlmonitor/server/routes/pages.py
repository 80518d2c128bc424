"""The web pages, their files, and logging in."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from rlmonitor.schema.errors import NotFound
from rlmonitor.server.auth import Gate
from rlmonitor.server.bodies import take_body
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import TheMonitor
from rlmonitor.store.alerts import read_alerts
from rlmonitor.web import assets
from rlmonitor.web.pages import PAGES, Page
from rlmonitor.web.render import render, render_page

router = APIRouter(include_in_schema=False)
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FORM_BYTES = 1 << 16


@router.get("/static/{version}/{path:path}")
async def static_file(version: str, path: str) -> Response:
    if path not in assets.files():
        raise NotFound(f"there is no file {path!r}")
    keep = "max-age=31536000, immutable" if version == assets.version() else "no-store"
    media_type = _MEDIA_TYPES[PurePosixPath(path).suffix]
    return Response(assets.files()[path], media_type=media_type, headers={"Cache-Control": keep})


@router.get("/login")
def login_form() -> Response:
    return HTMLResponse(render("login.html", title="Log in"))


@router.post("/login")
async def login(request: Request, destination: Annotated[str, Query(alias="next")] = "") -> Response:
    gate: Gate = request.app.state.gate
    form = await take_body(request, lambda body: parse_qs(body.decode(errors="replace")), _FORM_BYTES)
    if not gate.is_token(form.get("token", [""])[0]):
        return HTMLResponse(render("login.html", title="Log in", refused=True), 401)
    is_ours = destination.partition("?")[0] in {page.path for page in PAGES}
    return gate.sign_in(request, f"./{destination}" if is_ours else "./")


def _serving(page: Page) -> Callable[..., Response]:
    def serve(request: Request, monitor: TheMonitor) -> Response:
        runs = request.query_params.getlist("run")
        about_a_run = page.place != "menu"
        try:
            if about_a_run and not runs:
                raise NotFound("this page is about a run, and its address names none")
            for run in runs:
                monitor.summary(run)
            if page.path == "alert":
                _require_alert(monitor, runs[0], request.query_params.get("id"), request.query_params.get("name"))
        except NotFound as error:
            return HTMLResponse(render("missing.html", title="Not found", reason=str(error)), 404)
        return HTMLResponse(render_page(page, runs[0] if about_a_run else None))

    return serve


def _require_alert(monitor: Monitor, run: str, alert_id: str | None, name: str | None) -> None:
    with monitor.read(run) as database:
        if not any(alert.id == alert_id if alert_id else alert.name == name for alert in read_alerts(database)):
            raise NotFound(f"{run} has no alert {alert_id or name or ''!r}")


for _page in PAGES:
    router.get(f"/{_page.path}")(_serving(_page))
