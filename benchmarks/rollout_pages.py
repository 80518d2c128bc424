"""The page of a long rollout, the API behind it, and a report that holds it.

usage: scripts/loopback-only python -m benchmarks.rollout_pages
"""

import statistics
import tempfile
import time
from pathlib import Path

import psutil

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


def server_cpu(server, path, repeats, **query):
    """Milliseconds for each request, and the size of the reply."""
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    for _ in range(repeats):
        reply = server.http.get(f"/api/v1/{path}", params=query, timeout=600).raise_for_status()
    return (sum(process.cpu_times()[:2]) - before) * 1000 / repeats, len(reply.content)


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
        for tokens in (4096, 32_000):
            run = store(server, f"bench/{tokens}", long_group(tokens, 16))
            for name, path in (("a token's cards", "objective"), ("the colours", "objective/tokens")):
                spent, _ = server_cpu(server, path, 20, run=run, id=1)
                report(f"16 x {tokens:,} tokens: {name}, server's CPU", spent, "ms", at_most=100)
            spent, size = server_cpu(server, "report", 1, run=run, steps="1")
            report(f"16 x {tokens:,} tokens: a report, server's CPU", spent / 1000, "s")
            report(f"16 x {tokens:,} tokens: a report's size", size / 1e6, "MB")
        with chromium() as browser, logged_in_page(browser, server) as page:
            time_page(page, server, run)


if __name__ == "__main__":
    main()
