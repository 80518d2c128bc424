"""1,024 simulated ranks on 128 hosts, through the collector actor and a server: python -m benchmarks.fleet [SECONDS]"""

import math
import random
import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil
import ray

from benchmarks.products import ROWS, start_ray
from benchmarks.report import report
from benchmarks.usage import COLLECTOR_TITLE, GCS_TITLE, cpu_seconds
from rlmonitor.collector.actor import create_actor
from rlmonitor.collector.protocol import Destination, Greeting
from rlmonitor.schema import wire
from rlmonitor.schema.hardware import DEVICE_QUANTITIES, HOST_QUANTITIES, DeviceReading, Reading
from rlmonitor.schema.records import Batch, Heartbeat, Job, Phase, Process, Start
from tests.support.processes import descendants_titled
from tests.support.server import Server
from tests.support.uploads import steps_of
from tests.support.waiting import wait_until

HOSTS, DEVICES, READING_SECONDS, SCRAPE_SECONDS = 128, 8, 5, 5
PHASES = ("generate", "log_prob", "forward", "backward", "update")  # each rank ends one a second
RUN = "benchmark/fleet"


class Source:
    """A process. As a sender does, it waits for each receipt, and then for as long as that says."""

    def __init__(self, name, content, **identity):
        self.process, self._content, self._sequence = Process(id=name, lane=name, **identity), content, count()
        self.due = time.monotonic() + 5 * random.random()
        self.phases_sent, self._samples = 0, False

    def report(self, collector, **content):
        batch = Batch(sender=self.process, sequence=next(self._sequence), **(content or next(self._content)))
        self.due, self._samples = math.inf, bool(batch.readings)
        self.phases_sent += len(batch.phases)
        greeting = Greeting(self.process.id, self.process.leader)
        return collector.submit.remote(greeting, [wire.pack(batch, wire.Priority.DETAIL)])

    def take(self, receipt):
        self.due = time.monotonic() + (READING_SECONDS if self._samples else receipt.interval)


def rank(lane):
    number, start_ns = 1, time.time_ns()
    while True:
        now_ns, ended = time.time_ns(), []
        while (end_ns := start_ns + random.randint(9 * 10**8, 11 * 10**8)) < now_ns:
            ended.append(Phase(number, 0, lane, PHASES[number % len(PHASES)], start_ns, end_ns))
            number, start_ns = number + 1, end_ns
        current = Phase(number, 0, lane, PHASES[number % len(PHASES)], start_ns)
        yield {"phases": ended, "heartbeat": Heartbeat(time_ns=now_ns, open_phases=[current])}


def sampler(host):
    def values(quantities, tick):
        faults = ("throttled", "ecc", "xid", "last_xid", "link_errors")
        return {
            name: 0
            if name.startswith(faults)
            else 1
            if name in ("up", "healthy")
            else tick * 1e9
            if each.counter
            else 8e10
            if "total" in name
            else random.uniform(0.6, 1)
            for name, each in quantities.items()
        }

    for tick in count():
        devices = [DeviceReading(str(device), "nvidia", values(DEVICE_QUANTITIES, tick)) for device in range(DEVICES)]
        yield {"readings": [Reading(host, time.time_ns(), READING_SECONDS, values(HOST_QUANTITIES, tick), devices)]}


def driver():
    for step in count(1):
        yield {"steps": steps_of([(step, ROWS[step % len(ROWS)])]), "heartbeat": Heartbeat(time_ns=time.time_ns())}


@ray.remote
def simulate(collector, seconds):
    """In a worker of its own. Returns how many calls it made, and how many phases it sent."""
    sources = [Source("driver", driver(), leader=True)]
    sources[0].take(ray.get(sources[0].report(collector, start=Start())))
    sources += [Source(f"rank_{n}", rank(f"rank_{n}"), host=f"host{n // DEVICES}") for n in range(HOSTS * DEVICES)]
    sources += [Source(f"sampler_{n}", sampler(f"host{n}")) for n in range(HOSTS)]
    end, waiting, calls = time.monotonic() + seconds, {}, 0
    while (now := time.monotonic()) < end or waiting:
        waiting |= {source.report(collector): source for source in sources if source.due <= now < end}
        time.sleep(0.01)
        for call in ray.wait(list(waiting), num_returns=len(waiting), timeout=0)[0] if waiting else ():
            waiting.pop(call).take(ray.get(call))
            calls += 1
    return calls, sum(source.phases_sent for source in sources)


def main(seconds=90):
    start_ray()
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server:
        job = Job(run=RUN, id="fleet", started_ns=time.time_ns())
        collector = create_actor(None, job, Destination(server.url, server.token, home, math.inf))
        ray.get(collector.__ray_ready__.remote())
        [actor], [gcs] = (descendants_titled(psutil.Process(), each) for each in (COLLECTOR_TITLE, GCS_TITLE))
        processes = {"server": psutil.Process(server.process.pid), "collector actor": actor, "Ray's GCS": gcs}
        cpu_before = {name: cpu_seconds(process) for name, process in processes.items()}
        scrapes, peaks = [], dict.fromkeys(processes, 0)
        start, simulation = time.monotonic(), simulate.remote(collector, seconds)
        while not ray.wait([simulation], timeout=SCRAPE_SECONDS)[0]:
            reply = server.http.get("/metrics")
            scrapes.append(1000 * reply.elapsed.total_seconds())
            peaks = {name: max(peaks[name], process.memory_info().rss / 1e6) for name, process in processes.items()}
        (calls, sent), elapsed = ray.get(simulation), time.monotonic() - start
        cores = {name: (cpu_seconds(process) - cpu_before[name]) / elapsed for name, process in processes.items()}
        wait_until(lambda: ray.get(collector.submit.remote(Greeting("driver"), [])).stored)
        ray.get(collector.close.remote())
        run = server.get("run", run=RUN)
        stored = sum(total[1] for total in run["attempts"][0]["phase_totals"]["rank"].values())
        report(f"records dropped or missing, with {sent:,} phases sent", run["dropped"] + sent - stored, "", at_most=0)
        report("alerts raised", len(server.alerts(RUN)), "", at_most=0)
        report("calls of the collector actor", calls / elapsed, "a second")
        report("  its CPU time for each", 1000 * cores["collector actor"] * elapsed / calls, "ms")
        for name in processes:
            ours = name != "Ray's GCS"
            report(f"{name}: CPU", cores[name], "cores", at_most=0.5 if ours else None)
            report(f"{name}: memory, at its peak", peaks[name], "MB", at_most=500 if ours else None)
        report(
            f"scrape of {len(reply.text.splitlines()):,} lines, median", statistics.median(scrapes), "ms", at_most=250
        )
        report("  slowest", max(scrapes), "ms")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
