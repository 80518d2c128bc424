"""Times the HTML report of a large cluster's profile, from the command to the drawn page."""

import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.costs import measure
from benchmarks.profile_traces import write_torch
from benchmarks.report import report
from tests.support.browser import chromium, watched_page

RANKS, TRACE_BYTES = 1024, 200_000


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        traces, page_file = Path(scratch, "traces"), Path(scratch, "report.html")
        for rank in range(RANKS):
            write_torch(traces, "actor_update", rank, 10**9, TRACE_BYTES)
        command: list[str | Path] = [sys.executable, "-m", "rlmonitor", "profile", "timeline", traces]
        tables, both = (measure([*command, *more], Path(scratch, "out.txt")) for more in ([], ["-o", str(page_file)]))
        report(f"{RANKS:,} ranks: processor time for the tables", tables.cpu_seconds, "s")
        report("  with the report too", both.cpu_seconds, "s")
        report("  the report's size", page_file.stat().st_size / 1e6, "MB")
        with chromium() as browser, watched_page(browser, page_file.as_uri()) as page:
            devtools = page.context.new_cdp_session(page)
            devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
            began = time.perf_counter()
            page.goto(page_file.as_uri())
            expect(page.locator(".timeline")).to_have_attribute("data-lanes", str(RANKS))
            page.evaluate("new Promise(requestAnimationFrame)")
            report("  from opening it to the drawn lanes", time.perf_counter() - began, "s", at_most=1.5)
            spent = {each["name"]: each["value"] for each in devtools.send("Performance.getMetrics")["metrics"]}
            report("  the page's processor time", spent["TaskDuration"], "s")


if __name__ == "__main__":
    main()
