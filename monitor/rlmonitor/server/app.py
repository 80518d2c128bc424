"""Puts the server together."""

import importlib
import logging
import pkgutil
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from rlmonitor.schema import errors
from rlmonitor.schema.wording import encodable
from rlmonitor.server import routes
from rlmonitor.server.adoption import Adoption
from rlmonitor.server.announce import show_in_terminal, tell_trainer
from rlmonitor.server.auth import Gate, TokenCheck
from rlmonitor.server.bodies import SCHEMAS
from rlmonitor.server.heap import share_one_heap, trim_heap
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.replies import Json

log = logging.getLogger("rlmonitor")
_TICK_SECONDS = 0.5
_ADOPTION_SECONDS = 1
_TRIM_SECONDS = 2
_READERS = 8  # replies that are built at once. Requests with a body have threads of their own
# A collector sets a batch aside after 400, 413 or 422, and sends it again after anything else.
_STATUSES = {
    errors.TooLarge: 413,
    errors.BadInput: 400,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.MonitorError: 503,
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"] |= SCHEMAS
        return document


def create_app(monitor: Monitor, token: str) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = _READERS
        share_one_heap()
        stopping = threading.Event()
        monitor.desk.notifier.start()
        monitor.desk.announce_general()
        chores = [
            _repeat(monitor.tick, _TICK_SECONDS, stopping, monitor.wake),
            _repeat(Adoption(monitor).take_in, _ADOPTION_SECONDS, stopping, stopping),
            _repeat(trim_heap, _TRIM_SECONDS, stopping, stopping),
        ]
        if monitor.settings.otlp.endpoint:
            from rlmonitor.server.otlp.export import SpanExport  # the SDK is slow to import

            export = SpanExport(monitor, monitor.settings.otlp.endpoint)
            chores.append(_repeat(export.export_spans, _TICK_SECONDS, stopping, stopping))
        yield
        stopping.set()
        monitor.wake.set()
        for chore in chores:
            chore.join(5)
        monitor.close()
        monitor.desk.notifier.stop()

    # FastAPI's own documentation pages load scripts from a CDN.
    app = _App(
        title="rlmonitor",
        version=version("rlmonitor"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.monitor, app.state.gate = monitor, Gate(token)
    app.add_middleware(TokenCheck, gate=app.state.gate)
    for kind in (errors.MonitorError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    app.get("/healthz")(_health)
    for module in pkgutil.iter_modules(routes.__path__):
        app.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
    monitor.desk.listeners += [show_in_terminal, lambda alert: tell_trainer(monitor.watchers, alert)]
    return app


async def _health() -> Json:
    return Json({"status": "ok"})


async def _refuse(_: Request, error: Exception) -> Json:
    if isinstance(error, RequestValidationError):
        return Json({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)
    return Json({"detail": encodable(str(error))}, status)


def _repeat(
    chore: Callable[[], None], seconds: float, stopping: threading.Event, wake: threading.Event
) -> threading.Thread:
    def run() -> None:
        while not stopping.is_set():
            try:
                chore()
            except Exception:
                log.exception("A background chore failed")
            if wake.wait(seconds) and wake is not stopping:
                wake.clear()
                stopping.wait(0.05)

    thread = threading.Thread(target=run, name=f"rlmonitor-{chore.__name__}", daemon=True)
    thread.start()
    return thread
