"""Profiles in the browser: as files that open offline, and on a run's page."""

import re

import pytest
from playwright.sync_api import expect

from tests.profiles.files import BASE_NS, WORK, group_list, memory_event, span, stage, torch_trace, write
from tests.support.browser import MARKUP, hover_until, watched_page
from tests.support.made_runs import MadeRun
from tests.support.waiting import wait_until

pytestmark = pytest.mark.browser
ROLE = "<img src=x onerror=alert(2)>"
HOUR_NS = 3600 * 10**9
# The colours of a canvas at a share of its width, from its top down.
COLUMN = """(canvas, across) => {
    const { data } = canvas.getContext("2d").getImageData(canvas.width * across, 0, 1, canvas.height);
    return Array.from({ length: canvas.height }, (_, row) => [...data.slice(4 * row, 4 * row + 3)].join());
}"""
COMPUTE, COMMUNICATION = "68,112,230", "232,131,58"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """Two steps an hour apart, of three ranks. Rank 2 is slow, and holds the most memory."""
    root = tmp_path_factory.mktemp("profiles") / "traces"
    for step, rank in ((step, rank) for step in (5, 6) for rank in range(3)):
        size = 1024 * (rank + 1)
        stages = [stage("update", 0, 300), stage(MARKUP, 0, 200), stage("save", 380, 20)]
        kernels = [span("kernel", MARKUP, 170, 70 if rank == 2 else 1), span("kernel", "ncclWait", 171, 69)]
        callers = [span("python_function", f"model.py(9): {MARKUP}", 5, 20), span("cpu_op", MARKUP, 10, 5)]
        blocks = [
            memory_event(12, 1, size, size),
            memory_event(50, 2, 512, size + 512),
            memory_event(90, 1, -size, 512),
        ]
        path = root / f"step_{step}" / ROLE / f"prof_rank-{rank}.json"
        torch_trace(path, WORK[:-1] + stages + kernels + callers + blocks, rank, BASE_NS + step * HOUR_NS)
        for layer, tokens in enumerate([[30, 10, 0, 40], [10, 10 + 20 * step * rank, 5, 15]]):
            group_list(root, tokens, layer, step, ROLE, rank)
    group_list(root, [3, 1, 2, 2], step=6, role="ref", rank=0)
    write(root / "<b>cut.json", '{"traceEvents": [{"ph"')
    return root


@pytest.fixture
def report(browser, cli, traces, tmp_path):
    path = tmp_path / "report.html"
    with watched_page(browser, path.as_uri()) as page:
        page.context.set_offline(True)

        def open_report(kind, status):
            cli("profile", kind, traces, "-o", path, status=status)
            page.goto(path.as_uri())
            return page

        yield open_report
        expect(page.locator("main img")).to_have_count(0)


def rows(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True)).last.locator("tbody tr")


def test_the_timeline_report(report):
    page = report("timeline", status=1)
    expect(page.get_by_role("status")).to_contain_text(re.compile("1 file was skipped.*<b>cut.json truncated"))
    expect(page.locator(".timeline")).to_have_attribute("data-lanes", "3")
    expect(page.get_by_label("Step", exact=True)).to_have_value("5")  # both steps at once would be slivers
    lanes = page.locator(".lanes canvas")
    hover_until(page, lanes, 0.25, 12, r"Compute: 151 µs")
    hover_until(page, lanes, 0.25, 29, MARKUP)
    hover_until(page, lanes, 0.25, 50, re.compile(r"Compute\s+100%"))
    hover_until(page, lanes, 0.41, 50, re.compile(r"Communication\s+100%"))
    hover_until(page, lanes, 0.05, 12, f"{ROLE} · rank 0")
    assert (lanes.evaluate(COLUMN, 0.25)[50], lanes.evaluate(COLUMN, 0.41)[50]) == (COMPUTE, COMMUNICATION)

    expect(rows(page, "Where the time went").first).to_contain_text("151 µs50%119 µs40%30 µs10%30 µs")
    expect(rows(page, "Top kernels").filter(has_text=MARKUP)).to_contain_text("144 µs")
    expect(rows(page, "Gaps").nth(1)).to_contain_text(re.compile("updatesave.*80 µs"))
    page.get_by_label("Filter lanes").fill("rank 1")
    expect(page.locator(".timeline")).to_have_attribute("data-lanes", "1")
    rows(page, "Where the time went").get_by_role("button", name="rank 2 · step 6").click()
    expect(page.locator(".timeline")).to_have_attribute("data-lanes", "3")
    expect(page.get_by_label("Step", exact=True)).to_have_value("6")
    expect(rows(page, "Stragglers").first).to_contain_text(re.compile("rank 2.*update"))
    page.get_by_role("button", name="Outermost").click()
    hover_until(page, lanes, 0.25, 35, re.compile(r"Compute\s+100%"))


def test_the_memory_report(report):
    page = report("memory", status=1)
    expect(page.locator(".charts .chart")).to_have_count(6)
    expect(page.locator(".facts")).to_contain_text("Peak allocated3.5 KiB")
    page.locator(".charts").get_by_role("button", name="rank 0 · GPU 0 · step 6").click()
    expect(page.locator(".facts")).to_contain_text(re.compile("Peak allocated1.5 KiB.*Never released512 B"))
    hover_until(page, page.locator(".wide .plot"), 0.25, 60, re.compile(r"Reserved\s+8 KiB\s+Allocated\s+1 KiB"))
    expect(rows(page, "Live at the peak").first).to_contain_text(f"{MARKUP}11 KiB67%")
    page.locator("summary.block").click()
    expect(page.locator(".blocks pre")).to_have_text(f"model.py(9): {MARKUP}")
    expect(page.locator("summary.block")).to_contain_text("78 µs")
    page.get_by_role("button", name="Never released").click()
    expect(page.locator(".block:not(.head)")).to_have_text([re.compile("512 B38 µsnever")])
    page.get_by_label("Filter by operator or frame").fill("model.py")
    expect(page.get_by_text("No listed block matches.")).to_be_visible()


def test_the_experts_report(report):
    page = report("experts", status=0)
    heatmap = page.locator(".heatmap canvas")
    expect(heatmap).to_have_attribute("aria-label", f"Expert load of {ROLE} · rank 2 · step 6")
    expect(rows(page, "Hottest experts").first).to_have_text("Layer 1 · expert 12503.57×")
    hover_until(page, heatmap, 0.35, 70, re.compile(r"Layer 1 · expert 1\s+250 tokens"))
    assert heatmap.evaluate(COLUMN, 0.35)[70] == "226,72,47"
    page.get_by_label("Rank", exact=True).select_option("1")
    page.get_by_label("Step", exact=True).select_option("5")
    hover_until(page, heatmap, 0.35, 70, "110 tokens")
    page.get_by_label("Role", exact=True).select_option("ref")  # it has no such step or rank
    expect(heatmap).to_have_attribute("aria-label", "Expert load of ref · rank 0 · step 6")
    light = wait_until(lambda: (color := heatmap.evaluate(COLUMN, 0.6)[40]) != "0,0,0" and color, what="a heatmap")
    page.locator("#theme").click()
    wait_until(lambda: heatmap.evaluate(COLUMN, 0.6)[40] != light, what="the dark theme")


def test_attached_profiles_are_shown_shared_downloaded_and_removed(page, site, cli, traces):
    MadeRun(site, "made/profiled").end()
    page.goto(f"{site.url}/run?run=made/profiled")
    page.get_by_role("link", name="Profiles").click()
    expect(page.locator(".empty")).to_contain_text("--run made/profiled")
    for kind, status in ("timeline", 1), ("memory", 1), ("experts", 0):
        said = cli("profile", kind, traces, "--run", "made/profiled", status=status, **site.job_environment)
    listed = page.locator(".attached tbody tr")
    expect(listed).to_have_count(3)

    page.goto(re.search(r"attached: (\S+)", said)[1])
    page.get_by_label("Rank", exact=True).select_option("1")
    page.reload()
    expect(page.get_by_label(f"Expert load of {ROLE} · rank 1 · step 6")).to_be_visible()
    page.get_by_role("link", name="Memory of traces").click()
    expect(rows(page, "Live at the peak").first).to_contain_text(MARKUP)
    page.get_by_role("link", name="Timeline of traces").click()
    hover_until(page, page.locator(".lanes canvas"), 0.25, 29, MARKUP)
    expect(listed.last).to_contain_text(f"1 file skipped {ROLE} · 3 ranks · 2 steps")
    expect(page.locator("main img")).to_have_count(0)
    with page.expect_download() as download:
        listed.last.get_by_role("link", name="Download").click()
    assert "<h1>Timeline of traces</h1>" in download.value.path().read_text()

    removed = page.url
    for row, left in (listed.first, 2), (listed.last, 1):
        row.get_by_role("button", name="Remove").click()
        row.get_by_role("button", name="Remove for good").click()
        expect(listed).to_have_count(left)
    expect(page.get_by_role("heading", name="Live at the peak")).to_be_visible()
    page.goto(removed)
    expect(page.get_by_text("This run has no such profile")).to_be_visible()
