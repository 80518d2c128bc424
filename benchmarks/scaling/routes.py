"""Every route, over HTTP, until the whole reply has come. Sizes in the names are the usual ones."""

import importlib
import json
import pkgutil
import time
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.costs import Cost
from benchmarks.otlp_spans import span_requests
from benchmarks.scaling import inputs
from benchmarks.scaling.runs import LARGE, LONG, ROLLOUTS, at_step, live_run
from benchmarks.scaling.site import SCRATCH, Entry, Site, resolved
from rlmonitor.schema import wire
from rlmonitor.server import routes
from rlmonitor.server.app import create_app
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.otlp.encoding import PROTOBUF
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.web import assets
from rlmonitor.web.pages import PAGES

_REWARD = "critic/score/mean"


def offered() -> Iterator[str]:
    """Those of /openapi.json, and those that it leaves out, other than the pages."""
    with TemporaryDirectory() as home:
        monitor = Monitor(Home(home), Settings())
        documented = create_app(monitor, "").openapi()["paths"]
    yield from (f"{method.upper()} {path}" for path, methods in documented.items() for method in methods)
    for module in pkgutil.iter_modules(routes.__path__):
        for each in importlib.import_module(f"{routes.__name__}.{module.name}").router.routes:
            if each.path.removeprefix("/") not in {page.path for page in PAGES}:
                yield from (f"{method} {each.path}" for method in each.methods)


def route(covers, variant="", *, path=None, before=None, body=None, media_type=None, target_ms=None, **query) -> Entry:
    """`before` prepares the site, and is not timed. With no `body`, a POST sends the query as a form."""
    method, template = covers.split()

    def fetch(site: Site, request) -> Cost:
        began = time.perf_counter()
        reply = site.server.http.send(request, stream=True)
        assert not reply.is_error, f"{covers}: {reply.read()[:500]}"
        for _ in reply.iter_raw():
            if template == wire.WATCH_PATH:  # it never ends
                break
        reply.close()
        return Cost(time.perf_counter() - began, 0, 0)

    def measure(site: Site) -> Cost:
        if before:
            before(site)
        given = {name: resolved(value, site) for name, value in query.items()}
        sent = {"data": given} if method == "POST" and not body else {"params": given, "content": resolved(body, site)}
        headers = {"Content-Type": media_type} if media_type else {}
        request = site.server.http.build_request(method, path or template, headers=headers, **sent)
        return site.with_server(partial(fetch, site, request))

    return Entry(covers, variant, measure, target_ms)


def get(path: str, variant: str = "", **options) -> Entry:
    return route(f"GET /api/v1/{path}", variant, **{"run": LARGE, **options})


def rollouts(variant: str, **query) -> Entry:
    return get("rollouts", variant, target_ms=200, **query)


def panel(covers: str, variant: str, **query) -> Entry:
    return route(covers.replace(" ", " /grafana/api/v1/"), variant, target_ms=1000, **query)


def grafana(path: str, variant: str = "", **query) -> list[Entry]:
    return [route(f"{method} /grafana/api/v1/{path}", variant, **query) for method in ("GET", "POST")]


_SWEEP = 'step_signal{run=~"sweep/.*", signal="reward"}'
_OF_GROUP = {"run": LONG, "id": 1}

ENTRIES = [
    route("GET /healthz"),
    route("GET /login"),
    route("POST /login", token=lambda site: site.server.token),
    route("GET /static/{version}/{path:path}", path=f"/static/{assets.version()}/pages/run.js"),
    route("GET /metrics", "64 live ranks on 8 hosts", before=live_run),
    route("GET /api/v1/targets", "8 of them", before=live_run),
    route("POST /api/v1/ingest", "1,000 steps of 150 keys", body=inputs.upload),
    route("GET /api/v1/watch", "to its first line", run=SCRATCH, job="job"),
    route(
        "POST /v1/traces",
        "512 spans",
        before=live_run,
        body=lambda site: span_requests(512 * site.scale, 512 * site.scale)[0],
        media_type=PROTOBUF,
    ),
    route("GET /api/v1/runs"),
    route("DELETE /api/v1/runs", "1,000 steps of 150 keys", before=inputs.store_upload, run=SCRATCH),
    get("run"),
    get("overview"),
    get("series", "every step", key=_REWARD),
    get("series", "1,000 points", key=_REWARD, points=1000),
    get("curves", "8 keys", key=[f"group_{key}/key_{key}" for key in range(8)]),
    get("export", "1,000 steps of 150 keys", before=inputs.store_upload, run=SCRATCH),
    get("report"),
    get("metrics", "100 series"),
    get("differences", "6 runs", run=lambda site: [f"sweep/run-{each}" for each in range(6 * site.scale)]),
    get("phases", "the last 100,000"),
    get("phases", "one minute", **inputs.steps(0, 6)),
    get("phases", "one lane", lane="rank_7"),
    get("timeline", "the whole run"),
    get("timeline", "10 steps", **inputs.steps(0, 10)),
    get("timeline/step"),
    get("timeline/trace", process=inputs.trajectory("process"), id=inputs.trajectory("id"), **inputs.steps(0, 1)),
    get("timeline/chrome", "500 steps", end_ns=lambda site: at_step(site, 500 * site.scale)),
    get("hardware"),
    get("hardware/charts"),
    get("alerts", "of a run"),
    route("GET /api/v1/alerts", "of all runs"),
    route("GET /api/v1/notices"),
    route("GET /api/v1/runbooks"),
    route("GET /api/v1/silences", "10 of them", before=inputs.silence_runs),
    route("POST /api/v1/silences", before=inputs.silence_runs, body=json.dumps({"run": LARGE, "alert": "stall"})),
    route("DELETE /api/v1/silences", before=inputs.silence_runs, run="sweep/run-0", alert="stall"),
    route("POST /api/v1/alertmanager", "20 alerts", before=live_run, body=inputs.outside_alerts),
    rollouts("the first page"),
    rollouts("half way, by reward", sort="reward", offset=lambda site: ROLLOUTS * site.scale // 2),
    rollouts("a text in one", q="answer is 54321."),
    rollouts("a text in all", q="the answer", sort="reward"),
    rollouts("two common letters that never meet", q="7e"),
    get("rollouts/steps"),
    get("rollouts/export", "a tenth of them", reward_min=0.9),
    get("rollout", "of the long group", **_OF_GROUP),
    get("objective", target_ms=100, **_OF_GROUP),
    get("objective/tokens", target_ms=100, **_OF_GROUP),
    get("lab/group", **_OF_GROUP),
    route("GET /api/v1/lab/example"),
    route("POST /api/v1/lab", "16 rollouts", body=inputs.lab_table),
    route("POST /api/v1/profiles", "8 ranks", before=live_run, body=inputs.profile, run=SCRATCH),
    route("DELETE /api/v1/profiles", before=live_run, run=SCRATCH, id=inputs.scratch_profile),
    get("profiles", before=inputs.profile_id),
    get("profiles/view", id=inputs.profile_id),
    get("profiles/report", id=inputs.profile_id),
    panel("GET query", "a run's signals", query=inputs.of_large("step_signal")),
    panel("POST query", "the reward of every run", query=_SWEEP),
    panel(
        "POST query",
        "lanes, 30 minutes",
        query=inputs.of_large("lane_activity", "[30m]"),
        time=inputs.hours_from_end(0),
    ),
    panel("GET query_range", "lanes, the whole run", query=inputs.of_large("lane_activity")),
    panel(
        "POST query_range", "open phases, 3 hours", query=inputs.of_large("phases_open"), start=inputs.hours_from_end(3)
    ),
    *grafana("labels"),
    *grafana("series", "of every run's reward", **{"match[]": _SWEEP}),
    route("GET /grafana/api/v1/label/{label}/values", "runs", path="/grafana/api/v1/label/run/values"),
    route(
        "GET /grafana/api/v1/label/{label}/values",
        "lanes",
        path="/grafana/api/v1/label/lane/values",
        **{"match[]": inputs.of_large("lane_activity")},
    ),
    route("GET /grafana/api/v1/metadata"),
]
