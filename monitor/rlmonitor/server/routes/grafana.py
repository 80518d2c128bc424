"""What Grafana's Prometheus datasource calls, answered from the store. docs/dashboards.md lists the series."""

import math
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from starlette.datastructures import QueryParams

from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.server.bodies import take_body
from rlmonitor.server.datasource import catalogue
from rlmonitor.server.datasource.selectors import Selector, parse_selector
from rlmonitor.server.replies import Json, TheMonitor
from rlmonitor.store.timeline import END_OF_TIME, Window

router = APIRouter(prefix="/grafana/api/v1", include_in_schema=False)
_METHODS = ["GET", "POST"]
_REQUEST_BYTES = 1 << 20
_MOST_PARAMETERS = 256
_MOST_SELECTORS = 16
_HEALTH_CHECK = "1+1"


async def _parameters(request: Request) -> QueryParams:
    """Grafana's server sends a form, and its pages a query string."""
    query_string = request.scope["query_string"]
    return await take_body(request, lambda form: _parse(query_string + b"&" + form), _REQUEST_BYTES)


def _parse(text: bytes) -> QueryParams:
    if text.count(b"&") > _MOST_PARAMETERS:
        raise TooLarge(f"a request takes at most {_MOST_PARAMETERS} parameters")
    return QueryParams(text)


Parameters = Annotated[QueryParams, Depends(_parameters)]


@router.api_route("/query", methods=_METHODS)
def query(asked: Parameters, monitor: TheMonitor) -> Json:
    def reply() -> Json:
        seconds, text = _seconds(asked, "time", time.time()), asked.get("query", "")
        if text.replace(" ", "") == _HEALTH_CHECK:
            return _success({"resultType": "scalar", "result": [seconds, "2"]})
        selector = parse_selector(text)
        return _matrix(monitor, selector, _window(seconds - (selector.range_seconds or 0), seconds))

    return _or_refusal(reply)


@router.api_route("/query_range", methods=_METHODS)
def query_range(asked: Parameters, monitor: TheMonitor) -> Json:
    return _or_refusal(lambda: _matrix(monitor, parse_selector(asked.get("query", "")), _asked_window(asked)))


@router.api_route("/labels", methods=_METHODS)
def labels(asked: Parameters) -> Json:
    return _or_refusal(lambda: _success(sorted(set().union(*map(catalogue.label_names, _selectors(asked))))))


@router.get("/label/{label}/values")
def label_values(label: str, asked: Parameters, monitor: TheMonitor) -> Json:
    def reply() -> Json:
        found = (catalogue.label_values(monitor, each, _asked_window(asked), label) for each in _selectors(asked))
        return _success(sorted(set[str]().union(*found)))

    return _or_refusal(reply)


@router.api_route("/series", methods=_METHODS)
def series(asked: Parameters, monitor: TheMonitor) -> Json:
    def reply() -> Json:
        found = (one for each in _selectors(asked) for one in catalogue.label_sets(monitor, each, _asked_window(asked)))
        return _success(list({tuple(one.items()): one for one in found}.values()))

    return _or_refusal(reply)


@router.get("/metadata")
def metadata() -> Json:
    """The query editor asks, and shows an error if it gets none."""
    return _success({})


def _matrix(monitor: TheMonitor, selector: Selector, window: Window) -> Json:
    answer = catalogue.query(monitor, selector, window)
    data = {"resultType": "matrix", "result": answer.series}
    return Json({"status": "success", "data": data, "warnings": sorted(answer.warnings)})


def _success(data: object) -> Json:
    return Json({"status": "success", "data": data})


def _or_refusal(reply: Callable[[], Json]) -> Json:
    """Grafana shows the message only if it comes in Prometheus's form."""
    try:
        return reply()
    except BadInput as error:
        return Json({"status": "error", "errorType": "bad_data", "error": str(error)}, 400)


def _selectors(asked: QueryParams) -> list[Selector]:
    if len(texts := asked.getlist("match[]")) > _MOST_SELECTORS:
        raise BadInput(f"a request takes at most {_MOST_SELECTORS} selectors")
    return [parse_selector(text) for text in texts] or [Selector(())]


def _asked_window(asked: QueryParams) -> Window:
    return _window(_seconds(asked, "start", 0), _seconds(asked, "end", END_OF_TIME * 1e-9))


def _window(start: float, end: float) -> Window:
    if end < start:
        raise BadInput("the end is before the start")
    start_ns, end_ns = (round(min(max(each, 0), END_OF_TIME // 10**9) * 1000) * 10**6 for each in (start, end))
    return Window(start_ns, end_ns)


def _seconds(asked: QueryParams, name: str, default: float) -> float:
    try:
        if math.isfinite(seconds := float(asked.get(name, default))):
            return seconds
    except ValueError:
        pass
    raise BadInput(f"{name} must be Unix seconds, not {asked[name][:40]!r}")
