import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from rlmonitor.schema.records import Metric
from tests.support.browser import drag, drawn_chart, hover_until, logged_in_page
from tests.support.made_runs import MadeRun, agent_step, learning
from tests.support.server import Server
from tests.support.waiting import wait_until

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror=alert(1)></script>"&'


def test_charts_zoom_together_and_the_address_keeps_the_view(page, site, agents):
    page.goto(f"{site.url}/run?run=made/agents")
    drag(page, drawn_chart(page, "Reward").locator(".plot"), 0.4, 0.6)
    entropy = drawn_chart(page, "Entropy")
    expect(entropy).to_have_attribute("data-points", re.compile(r"^[3-7]\d$"))
    zoomed = entropy.get_attribute("data-points")
    page.get_by_role("button", name="Log", exact=True).click()
    page.get_by_label("Search keys").fill("LENGTH clip")
    expect(page).to_have_url(re.compile("q=LENGTH"))

    page.reload()
    expect(entropy).to_have_attribute("data-points", zoomed)
    expect(page.get_by_role("button", name="Log", exact=True)).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".key-groups .chart h3")).to_have_text(["response_length/clip_ratio"])
    page.get_by_role("button", name="Time", exact=True).click()
    expect(entropy).to_have_attribute("data-points", "200")

    entropy.locator(".plot").click(position={"x": 2, "y": 60})
    page.get_by_role("menuitem", name="Timeline").click()
    expect(page.get_by_label("Step", exact=True)).to_have_value("1")


def test_a_run_shows_its_attempts_metrics_and_losses(page, site):
    first = MadeRun(site, "made/troubled", seconds_ago=900)
    first.log([1, 2, 3], [1, 2, 3], {"reward": [0.1, 0.2, 0.3]})
    run = MadeRun(site, "made/troubled", seconds_ago=600, config={"optim": {"lr": 0.5}})
    run.log([3, 4, 5], [1, 2, 3], {"reward": [0.3, 0.4, math.inf], "wild": [-1.7e308, 5e-324, 1.7e308]})
    metrics = [Metric("counter", "calls", {"tool": "search"}, 7), Metric("histogram", "wait", {}, 4, {18: 4})]
    run.send(metrics=metrics, dropped={"buffer_full": 1234})
    run.end(exit_code=1, reason="out of memory", traceback="Traceback: in forward")

    page.goto(f"{site.url}/run?run=made/troubled&log=1")
    expect(page.get_by_role("status")).to_contain_text("Failed.")
    plot = drawn_chart(page, "Reward").locator(".plot")
    hover_until(page, plot, 0.99, 60, re.compile(r"Step 5.*\+Inf", re.DOTALL))
    hover_until(page, plot, 0.54, 60, "Attempt 2 started")
    expect(drawn_chart(page, "wild")).to_have_attribute("data-points", "3")
    for row in ("calls tool=search counter 7", "4 values · mean 1", "1 lost 1 to 3", "optim.lr 0.5", "full 1,234"):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    expect(page.get_by_text("Traceback: in forward")).to_be_visible()


def test_hardware_is_charted_for_each_device(page, site, agents):
    page.goto(f"{site.url}/run?run=made/agents")
    page.get_by_role("heading", name="Attempts").scroll_into_view_if_needed()
    expect(drawn_chart(page, "Device utilisation").locator(".legend span[title]")).to_have_text(
        ["node-1/0", "node-1/1"]
    )


def test_choose_runs_and_compare_them(page, site, agents):
    other = MadeRun(site, "made/other", config={"actor": {"lr": 2e-6, "clip": 0.2}})
    other.log(range(1, 51), range(1, 51), {"reward": np.full(50, 0.9)})
    other.end()
    page.goto(f"{site.url}/?q=made/")
    page.get_by_role("button", name="Reward").click()
    page.get_by_role("button", name="Reward").click()
    expect(page.locator("tbody .name").first).to_have_text("made/other")
    for name in ("made/agents", "made/other"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare 2").click()
    expect(drawn_chart(page, "Reward")).to_have_attribute("data-points", "250")
    differences = page.locator("section", has_text="Differences in configuration").locator("tbody td:first-child")
    expect(differences).to_have_text(["actor.lr", "seed"])


def test_validation_lines_up_under_two_trainers_keys(page, site):
    for name, key in (("verl", "val-core/gsm8k/acc/mean@1"), ("trl", "eval_reward")):
        run = MadeRun(site, f"keys/{name}")
        run.log([1, 2], [1, 2], {"reward": [0.1, 0.2], key: [0.3, 0.4]})
        run.end()
    page.goto(f"{site.url}/compare?run=keys/verl&run=keys/trl")
    legend = drawn_chart(page, "Validation").locator(".legend span[title]")
    expect(legend).to_have_text(["keys/verl: gsm8k/acc/mean@1", "keys/trl"])


def test_the_timeline_leads_from_a_step_to_a_trajectory(page, site, agents):
    page.goto(f"{site.url}/timeline?run=made/agents&step=2")
    for row in ("gen 6 s 60%", "update_actor rank_2 3 s 1.5 s of 4 2×", "Devices idle, as a mean of 2 4 s 40%"):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    hover_until(page, page.locator(".timeline[data-lanes='8'] .lanes canvas"), 0.4, 30, re.compile(r"gen\s+6 s"))
    page.locator(".trajectories button").first.click()
    page.get_by_label("Filter lanes").fill("rank")
    expect(page).to_have_url(re.compile("lanes=rank"))

    page.reload()
    expect(page.locator(".trace-row b")).to_have_text(["trajectory", *["generate", "tool_call"] * 2])
    expect(page.locator(".timeline")).to_have_attribute("data-lanes", "5")
    page.get_by_role("button", name="Next step").click()
    expect(page).to_have_url(re.compile("step=3"))


def test_the_timeline_zooms_pans_and_unfolds(page, site, agents):
    def window_after(action):
        before = page.url
        action()
        expect(page).not_to_have_url(before)
        start, end = (int(time) for time in re.findall(r"_ns=(\d+)", page.url))
        return (start - agents.origin_ns) / 1e9, (end - start) / 1e9

    page.goto(f"{site.url}/timeline?run=made/agents&start_ns={agents.at(10)}&end_ns={agents.at(30)}")
    lanes = page.locator(".timeline[data-lanes] .lanes canvas")
    hover_until(page, lanes, 0.02, 58, "Click to see each phase")
    lanes.click(position={"x": 30, "y": 58})
    hover_until(page, lanes, 0.3, 58, re.compile(r"trajectory\s+6 s"))
    assert window_after(lambda: page.keyboard.press("d")) == pytest.approx((13, 20), abs=0.01)
    assert window_after(page.get_by_label("Zoom in").click) == pytest.approx((18, 10), abs=0.01)
    start, length = window_after(lambda: drag(page, lanes, 0.5, 0.75))
    assert 21 < start < 23 and 2.5 < length < 3.5
    page.keyboard.down("Control")
    assert window_after(lambda: page.mouse.wheel(0, -100))[1] < length
    page.keyboard.up("Control")
    start, length = window_after(lambda: page.keyboard.press("S"))
    page.keyboard.down("Shift")
    panned = window_after(lambda: drag(page, lanes, 0.75, 0.5))
    page.keyboard.up("Shift")
    assert start < panned[0] < start + length / 2 and panned[1] == pytest.approx(length, abs=0.01)
    lanes.dblclick(position={"x": 900, "y": 2})
    expect(page).not_to_have_url(re.compile("start_ns"))


def test_markup_stays_text(page, site, job):
    name = f"<b>p/{MARKUP}"
    job(
        f"""
        markup = {MARKUP!r}
        rlmonitor.init("<b>p", markup, config={{markup: markup}}, alerts={{"stall": {{"min_seconds": 2}}}})
        rlmonitor.count("calls", tool=markup)
        for step in range(1, 13):
            with rlmonitor.phase(markup, markup, note=markup):
                if step == 12:
                    exec(compile("time.sleep(600)", markup, "exec"))
            rlmonitor.log({{"reward": 0.5, markup: 1, f"val-core/{{markup}}": 1, "val-core/b": 2}}, step)
        """,
        **site.job_environment,
    )

    def assert_no_element_was_made():
        assert page.locator("img[src=x], h1 b").count() == 0

    page.goto(site.url)
    page.get_by_role("row", name=name).get_by_role("link", name="Stall").click()
    expect(page.locator(".stack[open] pre")).to_contain_text(MARKUP)
    assert name in page.title()
    assert_no_element_was_made()

    page.get_by_role("link", name="Open in the timeline").click()
    lanes = page.locator(".timeline[data-lanes] .lanes canvas")
    hover_until(page, lanes, 0.7, 12, MARKUP)
    lanes.click(position={"x": lanes.bounding_box()["width"] * 0.7, "y": 12})
    expect(page.locator(".trace")).to_contain_text(f"note={MARKUP}")
    assert_no_element_was_made()

    page.get_by_role("link", name="Overview").click()
    chart = drawn_chart(page, "Validation")
    expect(chart.locator(".legend")).to_contain_text(MARKUP)
    hover_until(page, chart.locator(".plot"), 0.5, 60, MARKUP)
    expect(page.get_by_role("cell", name=f"tool={MARKUP}")).to_be_visible()
    assert_no_element_was_made()

    page.goto(page.url.replace("/run?", "/compare?"))
    hover_until(page, drawn_chart(page, "Reward").locator(".plot"), 0.5, 60, name)
    assert_no_element_was_made()


def test_an_alert_of_no_run_stands_above_the_list(page, site):
    def post(status):
        alert = {"status": status, "labels": {"alertname": "monitor_disk_full"}, "annotations": {"summary": MARKUP}}
        site.http.post("/api/v1/alertmanager", json={"alerts": [alert]}).raise_for_status()

    post("firing")
    page.goto(site.url)
    expect(page.locator(".notices")).to_contain_text(f"Monitor disk full. {MARKUP}")
    post("resolved")
    expect(page.locator(".notices")).to_be_empty()


def test_runbooks_open_at_their_alert(page, site):
    page.goto(f"{site.url}/runbooks#reward_collapse")
    expect(page.get_by_role("heading", name="Reward collapsed")).to_be_in_viewport()


def test_no_page_is_wider_than_a_narrow_window(browser, site, agents):
    shown = {"?": "tbody tr", "run?": ".chart", "timeline?step=2&": ".breakdown", "compare?": ".chart"}
    with logged_in_page(browser, site, width=800, scheme="dark") as page:
        for path, content in {**shown, "alert?name=reward_collapse&": ".prose"}.items():
            page.goto(f"{site.url}/{path}run=made/agents")
            expect(page.locator(content).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 800, path
        page.get_by_label("Switch between").click()
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_lost_connection_is_shown_and_recovers(browser, home):
    with Server(home) as server, logged_in_page(browser, server, allowed=["net::ERR_"]) as page:
        page.goto(server.url)
        expect(page.get_by_text("No runs yet")).to_be_visible()
        run = MadeRun(server, "made/live", seconds_ago=30)
        run.log(range(1, 11), range(1, 11), learning(10))
        page.get_by_role("link", name="made/live").click()
        expect(drawn_chart(page, "Reward")).to_have_attribute("data-points", "10")
        server.stop()
        expect(page.get_by_role("alert")).to_contain_text("The connection to the server is lost")
        server.start()
        run.log(range(11, 21), range(11, 21), learning(10))
        expect(drawn_chart(page, "Reward")).to_have_attribute("data-points", "20")
        expect(page.get_by_role("alert")).to_be_hidden()

        page.get_by_role("link", name="Timeline").click()
        expect(page.get_by_text("No phases yet")).to_be_visible()
        agent_step(run, 0, ranks=100)
        run.flush()
        lanes = page.locator(".timeline")
        wait_until(lambda: lanes.get_attribute("data-lanes") == "5", what="driver, agents, the ranks and their outlier")
