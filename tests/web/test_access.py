from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from rlmonitor.web import assets
from rlmonitor.web.pages import PAGES
from tests.support.browser import drawn_chart, watched_page
from tests.support.stand_in import QuietHandler, stand_in

PREFIX = "/tools/monitor"


@pytest.fixture
def stranger(site):
    with httpx.Client(base_url=site.url, headers={"Accept": "text/html"}, trust_env=False, timeout=60) as client:
        yield client


def test_a_browser_is_sent_to_log_in_and_the_api_is_refused(stranger):
    for page in PAGES:
        assert stranger.get(f"/{page.path}").headers["location"].startswith("./login")
    assert stranger.get("/run?run=a/b").headers["location"] == "./login?next=run%3Frun%3Da%252Fb"
    for path in ("/api/v1/runs", "/api/v1/report?run=a/b", "/api/v1/timeline?run=a/b", "/metrics"):
        assert stranger.get(path).status_code == 401
    assert stranger.get("/", headers={"Accept": "*/*"}).status_code == 401
    assert "default-src 'none'; script-src 'self';" in stranger.get("/login").headers["content-security-policy"]


@pytest.mark.parametrize(("wanted", "reached"), [("run?run=a", "./run?run=a"), ("//localhost/", "./"), ("../x", "./")])
def test_logging_in_leads_only_to_a_page(site, stranger, wanted, reached):
    reply = stranger.post("/login", params={"next": wanted}, data={"token": f" {site.token}\n"})
    assert reply.headers["location"] == reached
    assert stranger.get("/api/v1/runs").status_code == 200


def test_a_write_with_the_cookie_needs_our_header(site, stranger, agents):
    stranger.post("/login", data={"token": site.token})
    silence = {"run": "made/agents", "alert": "stall", "seconds": 1}
    assert stranger.post("/api/v1/silences", json=silence).status_code == 401
    assert stranger.post("/api/v1/silences", json=silence, headers={"X-Requested-With": "rlmonitor"}).status_code == 200


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("/run?run=made/agent", "Did you mean &#39;made/agents&#39;?"),
        ("/timeline?run=<b>/x", "There is no run &#39;&lt;b&gt;/x&#39;"),
        ("/compare?run=made/agents&run=no/such", "no run &#39;no/such&#39;"),
        ("/alert?run=made/agents&id=123", "made/agents has no alert &#39;123&#39;"),
        ("/run", "names none"),
    ],
)
def test_what_is_unknown_gets_a_clear_404(site, agents, address, reason):
    reply = site.http.get(address)
    assert reply.status_code == 404
    assert reason in reply.text


def test_only_the_pages_own_files_are_served(stranger):
    assert stranger.get(f"/static/{assets.version()}/lib/dom.js").headers["cache-control"].endswith("immutable")
    assert stranger.get("/static/older/lib/dom.js").headers["cache-control"] == "no-store"
    assert stranger.get("/static/x/%2E%2E/pages.py").status_code == 404


@contextmanager
def proxy_with_prefix(site):
    class Handler(QuietHandler):
        def do_GET(self):
            body = self.read_body()
            url = site.url + self.path.removeprefix(PREFIX)
            reply = httpx.request(self.command, url, headers=dict(self.headers), content=body, trust_env=False)
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.multi_items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    with stand_in(Handler) as proxy:
        yield f"{proxy.url}{PREFIX}/"


@pytest.mark.browser
def test_pages_work_behind_a_path_prefix(browser, site, agents):
    with proxy_with_prefix(site) as root, watched_page(browser, root) as page:
        page.goto(f"{root}run?run=made/agents")
        page.get_by_label("The server's token").fill(site.token)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="See the evidence").click()
        expect(drawn_chart(page, "Reward")).to_be_visible()
        page.get_by_label("This run").get_by_role("link", name="Timeline").click()
        expect(page.locator(".timeline[data-lanes]")).to_be_visible()
        page.get_by_role("link", name="Runs", exact=True).click()
        page.get_by_label("Search runs").fill("agents")
        expect(page).to_have_url(f"{root}?q=agents")
