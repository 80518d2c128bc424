import json

import pytest
from playwright.sync_api import expect

from rlmonitor.web.render import render_offline
from tests.support.browser import MARKUP, drawn_chart, hover_until, watched_page
from tests.support.made_runs import MadeRun, learning

pytestmark = pytest.mark.browser


def test_an_exported_run_opens_offline(browser, site, agents, cli, tmp_path):
    report = tmp_path / "run.html"
    cli("export", "made/agents", "-o", report, **site.job_environment)
    assert site.token not in report.read_text()
    with watched_page(browser, report.as_uri()) as page:
        page.goto(report.as_uri())
        expect(page.get_by_role("status")).to_contain_text("Reward fell")
        expect(drawn_chart(page, "Reward")).to_have_attribute("data-points", "200")
        expect(page.get_by_role("row", name="actor.clip 0.2")).to_be_visible()
        page.locator("summary", has_text="Reward collapse").click()
        expect(page.locator(".inside .chart[data-points]").first).to_be_visible()
        expect(page.locator(".inside .prose")).to_contain_text("Next steps")


def test_an_earlier_attempt_is_exported_as_it_was(browser, site, tmp_path):
    for seconds_ago, steps in ((900, 30), (600, 5)):
        run = MadeRun(site, "made/twice", seconds_ago=seconds_ago, config={"steps": steps})
        run.log(range(1, steps + 1), range(1, steps + 1), learning(steps))
        run.end()
    report = tmp_path / "first.html"
    report.write_bytes(site.http.get("/api/v1/report", params={"run": "made/twice", "attempt": 1}).content)
    with watched_page(browser, report.as_uri()) as page:
        page.goto(report.as_uri())
        expect(page.get_by_role("status")).to_contain_text("finished at step 30")
        expect(page.get_by_role("row", name="steps 30", exact=True)).to_be_visible()


def test_check_writes_a_report_with_every_step_around_an_alert(browser, cli, tmp_path):
    columns = learning(6000, collapse_at=5000)
    rows = (
        {"step": step + 1, "reward": columns["critic/score/mean"][step], MARKUP: step, "__proto__": 1}
        for step in range(6000)
    )
    log, report = tmp_path / "log.jsonl", tmp_path / "report.html"
    log.write_text("\n".join(map(json.dumps, rows)))
    assert "reward_collapse" in cli("check", log, "-o", report, status=1)
    assert "ends in .html" in cli("check", log, "-o", log, status=2)
    with watched_page(browser, report.as_uri()) as page:
        page.goto(report.as_uri())
        expect(page.get_by_role("status")).to_contain_text("In trouble")
        hover_until(page, drawn_chart(page, MARKUP).locator(".plot"), 0.5, 60, MARKUP)
        expect(drawn_chart(page, "__proto__")).to_be_visible()
        steps = json.loads(page.locator("#embedded").text_content())["curves"]["reward"]["steps"]
    assert set(range(4950, 5050)) <= set(steps) and len(steps) < 6000


def test_a_timeline_takes_embedded_data_and_nests_it(browser, tmp_path):
    times = [(1, 0, 0, 10), (2, 1, 1, 4), (3, 1, 3, 6), (4, 0, 5, 12), (5, 0, 10, 11)]
    spans = [dict(zip(("id", "parent", "start", "end"), each, strict=True), name=f"span {each[0]}") for each in times]
    lanes = [{"name": "rank 0", "spans": spans, "tracks": [{"name": "busy", "start": 0, "end": 12, "levels": [0, 1]}]}]
    report = tmp_path / "timeline.html"
    report.write_text(render_offline("pages/timeline.js", "Timeline", {"timeline": {}, "timeline/step": None}))
    with watched_page(browser, report.as_uri()) as page:
        page.goto(report.as_uri())
        rows = page.evaluate(
            """async (lanes) => {
                const { Timeline } = await import("timeline/timeline.js");
                const { embeddedSource } = await import("timeline/sources.js");
                const timeline = new Timeline(embeddedSource(lanes, { origin: 0 }));
                document.querySelector("main").replaceChildren(timeline.element);
                await timeline.load();
                return timeline.view.lanes[0].spans.map((span) => span.row);
            }""",
            lanes,
        )
        assert rows == [0, 1, 2, 3, 0]
        hover_until(page, page.locator(".lanes canvas"), 0.9, 12, "100% of the time")
        hover_until(page, page.locator(".lanes canvas"), 0.3, 28, "0.000 ms to 10.000 ms")
