"""Days of steps in a real Ray job, and how each process's memory moves: python -m benchmarks.soak [SECONDS]"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks import soak_job
from benchmarks.report import report
from benchmarks.usage import COLLECTOR_TITLE, GCS_TITLE, cpu_seconds, growth, own_megabytes
from tests.hardware.fakes import WORKING_GPU, Accelerators
from tests.support.processes import descendants_titled
from tests.support.server import Server
from tests.support.steady_job import steps_in
from tests.support.waiting import wait_until

RUN = f"{soak_job.PROJECT}/{soak_job.NAME}"
GROWTH_MB, SCRAPE_SECONDS, READING_SECONDS, DEVICES = 2, 5, 1, 8
OURS = {"collector": COLLECTOR_TITLE, "sampler": "ray::RlmonitorSampler", "worker": "ray::SoakWorker"}
RAYS = {"Ray's GCS": GCS_TITLE, "Ray's raylet": "raylet/raylet"}


@contextmanager
def running_job(server):
    accelerators = Accelerators(server.home.root / "accelerators")
    for device in range(DEVICES):
        accelerators.set_gpu(device, **WORKING_GPU)
    settings = {"RLMONITOR_HARDWARE__INTERVAL_SECONDS": str(READING_SECONDS), **server.environment}
    environment = {**os.environ, **settings, **server.job_environment, **accelerators.environment}
    command = [sys.executable, "-c", "import sys; from benchmarks.soak_job import train; train(sys.argv[1])"]
    with subprocess.Popen(
        [*command, server.home.root / "end"], env=environment, stdout=subprocess.PIPE, text=True
    ) as job:
        try:
            yield job
        finally:
            job.terminate()


def long_lived_processes(server, driver):
    wait_until(lambda: server.run(RUN).get("step"), 180, "the first step")
    processes = {"server": psutil.Process(server.process.pid), "driver": driver}
    for name, title in {**OURS, **RAYS}.items():
        found = wait_until(partial(descendants_titled, driver, title), 180, f"the {name}")
        processes |= {f"{name} {place}" if len(found) > 1 else name: each for place, each in enumerate(found)}
    return processes


def look(server):
    """As Prometheus does, and as open pages do: the run's, its timeline and its rollouts."""
    server.http.get("/metrics").raise_for_status()
    overview = server.get("overview", run=RUN)
    server.get("curves", run=RUN, key=[line["key"] for panel in overview["panels"] for line in panel["lines"]])
    for path in ("metrics", "hardware/charts", "timeline", "timeline/step"):
        server.get(path, run=RUN)
    server.get("rollouts", run=RUN, limit=50, detail="preview")


def job_cpu_seconds(server, driver):
    family = [psutil.Process(server.process.pid), driver, *descendants_titled(driver, "")]
    return sum(cpu_seconds(process) for process in family)


def main(seconds=900):
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server, running_job(server) as job:
        driver = psutil.Process(job.pid)
        processes, memory = long_lived_processes(server, driver), defaultdict(list)
        cpu_before, start = job_cpu_seconds(server, driver), time.monotonic()
        while time.monotonic() < start + seconds:
            look(server)
            time.sleep(SCRAPE_SECONDS)
            for name, process in processes.items():
                memory[name].append((time.monotonic(), own_megabytes(process)))
        cores = (job_cpu_seconds(server, driver) - cpu_before) / (time.monotonic() - start)
        (server.home.root / "end").touch()
        steps = steps_in(job.communicate(timeout=180)[0])
        run = server.wait_for_state(RUN, "finished")
        stored = len(server.get("series", run=RUN, key="actor/entropy")["steps"])
        report(f"records dropped, and steps missing of {steps:,}", run["dropped"] + steps - stored, "", at_most=0)
        report("CPU of the job, Ray and the server", cores, "cores")
        for name, samples in memory.items():
            what = f"{name}, {samples[-1][1]:.0f} MB at the end: growth over the second half"
            report(what, growth(samples[len(samples) // 2 :]), "MB", at_most=None if name in RAYS else GROWTH_MB)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
