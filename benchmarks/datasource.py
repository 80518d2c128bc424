"""Times the queries that Grafana's panels send to the store, over HTTP, on a small and a large run.

python -m benchmarks.datasource
"""

import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.report import report
from tests.support.made_runs import MadeRun, agent_step, learning
from tests.support.server import Server

_TRIES = 3


def _measure(server: Server, label: str, query: str) -> None:
    process, seconds = psutil.Process(server.process.pid), []
    cpu_before = sum(process.cpu_times()[:2])
    for _ in range(_TRIES):
        start = time.perf_counter()
        response = server.http.post("/grafana/api/v1/query", data={"query": query})
        seconds.append(time.perf_counter() - start)
    series = response.json()["data"]["result"]
    report(f"{label}, {len(series)} series", min(seconds) * 1000, "ms", at_most=1000)
    report("  of the server's CPU", (sum(process.cpu_times()[:2]) - cpu_before) / _TRIES * 1000, "ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server:
        for steps in (200, 20_000):
            for seed in range(8):
                run = MadeRun(server, f"steps-{steps}/{seed}")
                run.log(range(steps), [1] * steps, learning(steps, seed))
                run.end()
            _measure(server, f"reward of {steps:,} steps", f'step_signal{{run=~"steps-{steps}/.*", signal="reward"}}')
        for ranks, steps in ((8, 30), (256, 1000)):
            run = MadeRun(server, f"ranks/{ranks}", seconds_ago=10 * steps)
            for step in range(steps):
                agent_step(run, 10 * step, ranks=ranks, seed=step)
                if step % 20 == 0:
                    run.flush()
            run.end()
            label = f"{ranks} ranks, {next(run.ids) - 1:,} phases"
            for name in ("lane_activity", "phases_open"):
                for span in ("30m", "3h"):
                    _measure(server, f"{name}[{span}], {label}", f'{name}{{run="ranks/{ranks}"}}[{span}]')


if __name__ == "__main__":
    main()
