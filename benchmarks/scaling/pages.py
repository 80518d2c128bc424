"""Every page, in Chromium with an empty cache, until it has drawn. The cost is its renderer's and the server's."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from urllib.parse import urlencode

from benchmarks.costs import Cost
from benchmarks.scaling.inputs import profile_id
from benchmarks.scaling.runs import LARGE, LONG
from benchmarks.scaling.site import Entry, Site, cpu_seconds, peak_megabytes, resolved
from rlmonitor.web.pages import PAGES
from tests.support.browser import chromium, logged_in_page

closing = ExitStack()
_COUNT_REQUESTS = """{
    const get = fetch;
    window.waiting = 0;
    window.fetch = async (...given) => {
        window.waiting++;
        try {
            const reply = await get(...given);
            await reply.clone().arrayBuffer();
            return reply;
        } finally { window.waiting--; }
    };
}"""
# The time since the navigation began, once the element is there and two frames have passed with no request open.
_SETTLED = """(selector) => new Promise((resolve, reject) => {
    const look = (quiet) => {
        if (performance.now() > 60000) reject(new Error(`${selector} was not drawn`));
        else if (quiet === 3) resolve(performance.now());
        else requestAnimationFrame(() => look(document.querySelector(selector) && !window.waiting ? quiet + 1 : 0));
    };
    look(0);
})"""


def offered() -> Iterator[str]:
    return (f"/{each.path}" for each in PAGES)


@cache
def _browser():
    return closing.enter_context(chromium())


def _renderers() -> list[int]:
    session = _browser().new_browser_cdp_session()
    listed = session.send("SystemInfo.getProcessInfo")["processInfo"]
    session.detach()
    return [each["id"] for each in listed if each["type"] == "renderer"]


def page(covers: str, variant: str, selector: str, **query) -> Entry:
    def draw(tab, address: str) -> Cost:
        tab.goto(address, wait_until="commit")
        seconds = tab.evaluate(_SETTLED, selector) / 1000
        renderer = max(_renderers(), key=cpu_seconds)  # the others are spares
        return Cost(seconds, cpu_seconds(renderer), peak_megabytes(renderer))

    def measure(site: Site) -> Cost:
        given = urlencode({name: resolved(value, site) for name, value in query.items()}, doseq=True)
        with logged_in_page(_browser(), site.server) as tab:
            tab.add_init_script(_COUNT_REQUESTS)
            return site.with_server(partial(draw, tab, f"{site.server.url}{covers}?{given}"))

    return Entry(covers, variant, measure, target_ms=1500)


def _first_prompt(site: Site) -> int:
    return site.server.get("rollouts", run=LARGE, limit=1)["rollouts"][0]["prompt_id"]


_CHART = ".chart[data-points]"

ENTRIES = [
    page("/", "the runs", "tbody tr"),
    page("/compare", "the large run and 3 others", _CHART, run=[LARGE, *(f"sweep/run-{each}" for each in range(3))]),
    page("/lab", "of the long group", "table.lab td.total:not(:empty)", run=LONG, id=1),
    page("/runbooks", "", "nav.contents a"),
    page("/run", "", _CHART, run=LARGE),
    page("/rollouts", "", "table.rollouts tbody tr", run=LARGE),
    page("/timeline", "", ".timeline[data-lanes]", run=LARGE),
    page("/profiles", "8 ranks", ".timeline[data-lanes]", run=LARGE, id=profile_id),
    page("/alert", "", _CHART, run=LARGE, name="reward_collapse"),
    page("/rollout", "of the long group", ".formula", run=LONG, id=1),
    page("/group", "the long one", ".responses > *", run=LONG, id=1),
    page("/prompt", "", _CHART, run=LARGE, prompt_id=_first_prompt),
]
