"""Scrolling and colouring the page of a long rollout.

usage: scripts/loopback-only python -m benchmarks.rollout_pages
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.pages import DRAWN
from benchmarks.report import report
from tests.support.browser import chromium, logged_in_page
from tests.support.server import Server
from tests.web.rollout_runs import long_group, store, visit

FRAME_MS = 16.7
# Scrolls from the top to the end, and resolves with the time between frames.
SCROLL = """(pixels) => new Promise((resolve) => {
    const pane = document.querySelector(".tokens"), gaps = [];
    let last = null;
    const frame = (now) => {
        if (last !== null) gaps.push(now - last);
        last = now;
        const before = pane.scrollTop;
        pane.scrollTop += pixels;
        pane.scrollTop > before ? requestAnimationFrame(frame) : resolve(gaps);
    };
    pane.scrollTop = 0;
    requestAnimationFrame(frame);
})"""


def time_page(page, server, run):
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def thread_ms():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")

    visit(page, server, "rollout", run=run, id=1)
    report("32,000 tokens: first cards drawn", page.evaluate(DRAWN, [".formula", 1]), "ms", at_most=1500)
    page.locator(".tokens").scroll_into_view_if_needed()
    for pixels in (50, 200):
        before = thread_ms()
        gaps = page.evaluate(SCROLL, pixels)
        name = f"Scrolling at {60 * pixels:,} pixels a second"
        report(f"{name}: page's CPU a frame", (thread_ms() - before) / len(gaps), "ms", at_most=FRAME_MS)
        report(f"{name}: frames, 95th percentile", statistics.quantiles(gaps, n=20)[-1], "ms", at_most=2 * FRAME_MS)
    before = thread_ms()
    page.get_by_role("button", name="Sampler gap").dispatch_event("click")
    time.sleep(1)
    report("Changing the colours: page's CPU", thread_ms() - before, "ms", at_most=100)


def main():
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        run = store(server, "bench/long", long_group(32_000, 16))
        with chromium() as browser, logged_in_page(browser, server) as page:
            time_page(page, server, run)


if __name__ == "__main__":
    main()
