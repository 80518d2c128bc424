"""From the list of runs to the cause, with real training processes."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import drawn_chart, hover_until, watched_page
from tests.support.waiting import wait_until

pytestmark = pytest.mark.browser


def test_log_in_and_follow_a_collapse_as_it_happens(browser, site, job):
    script = job(
        """
        import random
        rlmonitor.init("walk", "collapse", total_steps=200)
        random.seed(0)
        for step in range(1, 131):
            if step == 101:
                wait_for("collapse")
            reward, entropy = (0.7, 0.4) if step <= 100 else (0.05, 3)
            rlmonitor.log({"reward": random.gauss(reward, 0.02), "entropy": random.gauss(entropy, 0.01)}, step)
        wait_for("end")
        """,
        **site.job_environment,
    )
    with watched_page(browser, f"{site.url}/", allowed=["401"]) as page:
        page.goto(f"{site.url}/?q=walk/collapse")
        page.get_by_label("The server's token").fill("wrong")
        page.get_by_role("button", name="Log in").click()
        expect(page.get_by_text("not this server's token")).to_be_visible()
        page.get_by_label("The server's token").fill(site.token)
        page.get_by_role("button", name="Log in").click()
        expect(page.get_by_label("Search runs")).to_have_value("walk/collapse")

        page.get_by_role("link", name="walk/collapse").click()
        expect(page.get_by_role("status")).to_contain_text("Healthy. The run is at step 100")
        expect(drawn_chart(page, "Reward")).to_have_attribute("data-points", "100")
        script.allow("collapse")
        expect(page.get_by_role("status")).to_contain_text("In trouble. Reward fell")
        expect(drawn_chart(page, "Reward")).to_have_attribute("data-points", "130")

        page.get_by_role("link", name="See the evidence").click()
        expect(page.locator(".facts")).to_contain_text("Last healthy step100")
        expect(drawn_chart(page, "Entropy")).to_be_visible()
        expect(page.locator(".prose")).to_contain_text("Next steps")
        page.get_by_role("button", name="Silence").click()
        expect(page.get_by_role("status")).to_contain_text("silenced")
        assert site.alerts("walk/collapse", "reward_collapse")[0]["silenced"]
        page.get_by_role("button", name="End the silence").click()
        expect(page.get_by_role("status")).not_to_contain_text("silenced")
    assert site.get("silences", run="walk/collapse") == []


def test_follow_a_stall_to_its_stack_and_its_lane(page, site, job):
    script = job(
        """
        def ask_the_judge():
            wait_for("answer")

        rlmonitor.init("walk", "stall", alerts={"stall": {"min_seconds": 2}})
        for step in range(1, 13):
            with rlmonitor.phase("score", "rank_3"):
                ask_the_judge() if step == 12 else time.sleep(0.02)
            rlmonitor.log({"reward": 0.5}, step)
        """,
        **site.job_environment,
    )
    page.goto(f"{site.url}/?q=walk/stall")
    page.get_by_role("link", name="Stall", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("rank_3 has been in score")
    expect(page.locator(".stack[open]")).to_contain_text("ask_the_judge")
    expect(page.get_by_role("row", name=re.compile("rank_3 score overdue"))).to_be_visible()

    page.get_by_role("link", name="Open in the timeline").click()
    lanes = page.locator(".timeline[data-lanes='1'] .lanes canvas")
    tip = hover_until(page, lanes, 0.7, 12, "still open")
    wait_until(lambda: hover_until(page, lanes, 0.7, 12, "still open") != tip, what="the open phase to grow")
    expect(page.get_by_text("so far")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export trace").click()
    events = json.loads(download.value.path().read_text())["traceEvents"]
    assert [event["name"] for event in events if event.get("args") == {"open": True}] == ["score"]

    script.allow("answer")
    hover_until(page, lanes, 0.7, 12, re.compile(r"score.*to \d\d:\d\d:\d\d\.\d{3}", re.DOTALL))
    script.wait()
