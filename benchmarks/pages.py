"""The pages on a large run, while another run is writing.

usage: scripts/loopback-only python -m benchmarks.pages [--minutes N]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from os import environ
from pathlib import Path

import numpy as np
import psutil

from benchmarks.report import report
from tests.support.browser import chromium, logged_in_page
from tests.support.made_runs import MadeRun, learning
from tests.support.server import Server

STEPS, KEYS, LANES, PHASES = 100_000, 150, 1024, 2_000_000
STEP_SECONDS, RUN = 2, "bench/large"
SECONDS = STEPS * STEP_SECONDS
WRITER = """
import itertools, random, time, rlmonitor
rlmonitor.init("bench", "writer", alerts={"memory_exhaustion": {"enabled": False}})
for step in itertools.count(1):
    with rlmonitor.phase("step"):
        for rank in range(64):
            with rlmonitor.phase("update", f"rank_{rank}"):
                pass
        time.sleep(0.1)
    rlmonitor.log({"reward": random.gauss(0.5, 0.02), **{f"more/{key}": random.random() for key in range(149)}}, step)
"""
# Resolves with the time since the navigation began, in the frame after enough elements have appeared.
DRAWN = """([selector, wanted]) => new Promise((resolve) => {
    const look = () => document.querySelectorAll(selector).length >= wanted
        ? requestAnimationFrame(() => resolve(performance.now())) : setTimeout(look, 5);
    look();
})"""


def fill(server):
    random, run = np.random.default_rng(0), MadeRun(server, RUN, seconds_ago=SECONDS + 60)
    known = learning(STEPS)
    for first in range(0, STEPS, 5000):
        steps = np.arange(first + 1, first + 5001)
        others = {f"group_{key % 10}/key_{key}": random.random(5000) for key in range(KEYS - len(known))}
        run.log(steps, steps * STEP_SECONDS, {**{key: each[steps - 1] for key, each in known.items()}, **others})
    rounds = -(-PHASES // (4 * LANES))
    for number in range(rounds):
        start, length = number * SECONDS / rounds, SECONDS / rounds
        for lane, speed in enumerate(random.uniform(0.9, 1, LANES).tolist()):
            name, end = f"rank_{lane - 1}" if lane else "driver", start + length * speed * (0.95 if lane == 7 else 0.6)
            error = "timed out" if lane == number else None
            outer = run.phase(name, "update", start, end, error=error, step=number, rank=lane)
            for part, inner in enumerate(("forward", "backward", "all_reduce")):
                run.phase(name, inner, start + (end - start) * part / 3, start + (end - start) * (part + 1) / 3, outer)
        if number % 2:
            run.flush()
    for host in range(LANES // 8):
        run.read_devices(range(0, SECONDS, 1000), lambda *_: random.random(), host=f"node-{host}", devices=8)
    run.end()
    return run


@contextmanager
def writing(server):
    writer = subprocess.Popen([sys.executable, "-c", WRITER], env={**environ, **server.job_environment})
    try:
        server.wait_for_state("bench/writer", "running")
        yield
    finally:
        writer.kill()
        writer.wait()


def time_requests(server, name, path, queries, target):
    process, times = psutil.Process(server.process.pid), []
    before = sum(process.cpu_times()[:2])
    for query in queries:
        started = time.perf_counter()
        server.http.get(f"/api/v1/{path}", params={"run": RUN, **query}).raise_for_status()
        times.append((time.perf_counter() - started) * 1000)
    report(f"{name}, median", statistics.median(times), "ms", at_most=target)
    report("  slowest", max(times), "ms", at_most=target)
    report("  server CPU, mean", (sum(process.cpu_times()[:2]) - before) * 1000 / len(times), "ms")


def time_api(server, run):
    random = np.random.default_rng(1)
    keys = server.get("overview", run=RUN)["keys"]
    time_requests(server, "A chart's data", "curves", [{"key": key} for key in keys[::5]], 100)
    time_requests(server, "Timeline, whole run", "timeline", [{}] * 10, 300)
    for share in (0.5, 0.1, 0.01, 1 / STEPS):
        starts = random.uniform(0, SECONDS * (1 - share), 10)
        windows = [{"start_ns": run.at(start), "end_ns": run.at(start + SECONDS * share)} for start in starts]
        time_requests(server, f"Timeline, {share * STEPS:,.0f} steps", "timeline", windows, 300)
    time_requests(
        server,
        "Timeline, whole run, 11 lanes",
        "timeline",
        [{"lanes": "driver " + " ".join(f"rank_{n}" for n in range(10))}] * 10,
        300,
    )
    steps = [{"step": step} for step in random.integers(1, STEPS, 10).tolist()]
    time_requests(server, "Where a step's time went", "timeline/step", steps, 300)


def cpu_of_children():
    """The server, the writer and the browser."""
    seconds = {}
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds[child.pid] = sum(child.cpu_times()[:2])
    return seconds


def time_page(browser, server, name, address, selector, wanted, target=None):
    times, costs = [], []
    for _ in range(5):
        with logged_in_page(browser, server) as page:
            before = cpu_of_children()
            page.goto(f"{server.url}/{address}", wait_until="commit")
            times.append(page.evaluate(DRAWN, [selector, wanted]))
            costs.append(sum(seconds - before.get(pid, 0) for pid, seconds in cpu_of_children().items()))
    report(f"{name}, empty cache, median", statistics.median(times), "ms", at_most=target)
    report("  CPU of browser, server and writer", statistics.median(costs) * 1000, "ms")


def watch_growth(browser, server, address, minutes):
    """Timers run fifty times as fast, so an hour's 1,800 updates take a few minutes."""
    with logged_in_page(browser, server) as page:
        page.add_init_script(
            """{
                const [wait, get] = [setTimeout, fetch];
                window.updates = 0;
                window.setTimeout = (work, ms) => wait(work, ms / 50);
                window.fetch = (url, options) => {
                    window.updates += /(overview|timeline)\\?/.test(url);
                    return get(url, options);
                };
            }"""
        )
        page.goto(f"{server.url}/{address}")
        session = page.context.new_cdp_session(page)

        def sizes_after(updates):
            while page.evaluate("updates") < updates:
                page.wait_for_timeout(500)
            session.send("HeapProfiler.collectGarbage")
            return session.send("Runtime.getHeapUsage")["usedSize"], session.send("Memory.getDOMCounters")["nodes"]

        (heap, nodes), (later_heap, later_nodes) = sizes_after(100), sizes_after(100 + minutes * 30)
    name = f"Growth of /{address.partition('?')[0]} in {minutes} minutes' updates"
    report(f"{name}, heap", (later_heap - heap) / 2**20, "MiB", at_most=2)
    report(f"{name}, nodes", later_nodes - nodes, "", at_most=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="how long a page is left open")
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        run = fill(server)
        with writing(server):
            time_api(server, run)
            with chromium() as browser:
                time_page(browser, server, "First 8 charts", f"run?run={RUN}", ".chart[data-points]", 8, 1500)
                time_page(browser, server, "Timeline drawn", f"timeline?run={RUN}", ".timeline[data-lanes]", 1)
                for page in ("run", "timeline") if minutes else ():
                    watch_growth(browser, server, f"{page}?run=bench/writer", minutes)


if __name__ == "__main__":
    main()
