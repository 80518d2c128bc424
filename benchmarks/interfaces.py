"""Commands and API routes, at a usual size and at ten times that: python -m benchmarks.interfaces"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.products import KEYS
from benchmarks.report import report
from rlmonitor.schema.records import Phase, Steps
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from tests.support.server import Server
from tests.support.uploads import Feed

RUN = "benchmark/large"
ALL_KEYS = [*KEYS, *(f"more/key_{number}" for number in range(350))]
ORIGIN_NS = 1_700_000_000 * 10**9
ROUTES = {
    "runs": {},
    "run": {"run": RUN},
    "series": {"run": RUN, "key": KEYS[0]},
    "series, 1,000 points": {"run": RUN, "key": KEYS[0], "points": 1000},
    "phases, the last 1,000": {"run": RUN, "limit": 1000},
    "phases, one minute": {"run": RUN, "start_ns": ORIGIN_NS + 10**12, "end_ns": ORIGIN_NS + 10**12 + 60 * 10**9},
    "alerts": {"run": RUN},
    "metrics": {"run": RUN},
    "targets": {},
}
COMMANDS = [["status"], ["runs"], ["export", RUN], ["export", RUN, "--format", "jsonl"], ["rm", RUN]]


def fill(home, runs, steps, phases):
    monitor, random = Monitor(Home(home), Settings()), np.random.default_rng(0)
    for number in range(runs - 1):
        feed = Feed(monitor.ingest, f"benchmark/small-{number}", live=False)
        feed.collapse()
        feed.end()
        monitor.tick()
    feed = Feed(monitor.ingest, RUN, live=False)
    for first in range(0, steps, 500):
        numbers = list(range(first, first + 500))
        cells = random.normal(1, 0.05, (500, len(ALL_KEYS))).tobytes()
        feed.send(steps=[Steps(ALL_KEYS, numbers, [ORIGIN_NS + step * 10**9 for step in numbers], cells)])
    for first in range(0, phases, 10_000):
        starts = ((number, ORIGIN_NS + number * 10**7) for number in range(first, first + 10_000))
        feed.send(
            phases=[
                Phase(number + 1, 0, f"rank_{number % 64}", "work", start, start + 6 * 10**8)
                for number, start in starts
            ]
        )
    feed.end()
    monitor.tick()
    monitor.close()


def seconds_of(action, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def get(server, path, query):
    server.http.get(path, params=query).raise_for_status()


def run(home, words):
    environment = {**os.environ, "RLMONITOR_HOME": home}
    subprocess.run([sys.executable, "-m", "rlmonitor", *words], env=environment, stdout=subprocess.DEVNULL, check=True)


def measure(runs, steps, phases):
    print(f"{runs:,} runs; one has {steps:,} steps of {len(ALL_KEYS)} keys and {phases:,} phases")
    with tempfile.TemporaryDirectory() as home:
        fill(home, runs, steps, phases)
        server = Server(Path(home))
        report("up, until it answers", seconds_of(server.start, 1), "s", at_most=2)
        try:
            for label, query in ROUTES.items():
                request = partial(get, server, f"/api/v1/{label.partition(',')[0]}", query)
                report(f"GET {label}", 1000 * seconds_of(request, 5), "ms")
            report("GET /metrics", 1000 * seconds_of(partial(get, server, "/metrics", {}), 5), "ms")
            for words in COMMANDS:
                report(" ".join(word for word in words if word != RUN), seconds_of(partial(run, home, words), 1), "s")
            report("server memory afterwards", psutil.Process(server.process.pid).memory_info().rss / 1e6, "MB")
        finally:
            server.stop()


if __name__ == "__main__":
    measure(100, 10_000, 1_000_000)
    measure(1000, 100_000, 10_000_000)
