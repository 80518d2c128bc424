"""From the call, through the Ray collector and HTTP, into the store: python -m benchmarks.throughput"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.products import KEYS
from benchmarks.report import report
from rlmonitor.store.database import path_of
from tests.support.server import Server

_LATENCY = """
import math, random, time, rlmonitor
from benchmarks.products import open_rlmonitor
from rlmonitor.cli.connect import connect

open_rlmonitor("latency")
server, step = connect(), 0
for trial in range(12):
    time.sleep(random.random())
    for value in [1.0] * 25 + [math.nan] * 2:
        step += 1
        rlmonitor.log({"actor/grad_norm": value}, step)
    start = time.perf_counter()
    while not any(each["step"] == step for each in server.get_json("/api/v1/alerts", run="benchmark/latency")):
        time.sleep(0.02)
    assert server.get_json("/api/v1/series", run="benchmark/latency", key="actor/grad_norm")["steps"][-1] == step
    print("seconds", time.perf_counter() - start)
"""


def main():
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server:
        patient = {"RLMONITOR_HOME": home, "RLMONITOR_CLIENT__FINISH_SECONDS": "600"}
        sent = peers.measure("rlmonitor", "scalars", **patient)
        stored = len(server.get("series", run="benchmark/scalars", key=KEYS[0])["steps"])
        scalar_rate = stored * len(KEYS) / sent["seconds"]
        report(
            f"scalars, {sent['calls']:,} steps of {len(KEYS)} until finish returns",
            scalar_rate,
            "a second",
            at_least=2e6,
        )
        report("  steps not stored", sent["calls"] - stored, "", at_most=0)

        phases = peers.measure("rlmonitor", "phases", **patient)
        ended = server.get("run", run="benchmark/phases")["attempts"][0]["phase_totals"]["driver"]["work"][1]
        report(f"phases, {phases['calls']:,} until finish returns", ended / phases["seconds"], "a second", at_least=2e5)
        report("  phases not stored", phases["calls"] - ended, "", at_most=0)

        said = subprocess.run(
            [sys.executable, "-c", _LATENCY], env={**os.environ, **patient}, capture_output=True, text=True, check=True
        )
        delays = [float(line.split()[1]) for line in said.stdout.splitlines() if line.startswith("seconds")]
        report("from log to its value and its alert being readable, median", statistics.median(delays), "s")
        report(f"  slowest of {len(delays)}", max(delays), "s", at_most=2)
        server.stop()
        report(
            "disk for each scalar",
            path_of(server.home.runs, "benchmark/scalars").stat().st_size / stored / len(KEYS),
            "bytes",
            at_most=12,
        )
        report("disk for each phase", path_of(server.home.runs, "benchmark/phases").stat().st_size / ended, "bytes")
    if peers.interpreter_of("trackio"):
        theirs = peers.measure("trackio", "scalars")
        rate = theirs["calls"] * len(KEYS) / theirs["seconds"]
        report("trackio: scalars, locally and with no server", rate, "a second")
        report("  ours against it", scalar_rate / rate, "times", at_least=3)


if __name__ == "__main__":
    main()
