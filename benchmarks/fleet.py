"""1,024 simulated ranks on 128 hosts, through a real collector and server: python -m benchmarks.fleet [SECONDS]

With 900 seconds it is the soak test: it then also shows how each process's memory moves.
"""

import math
import random
import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil

from benchmarks.products import ROWS
from benchmarks.report import report
from rlmonitor.collector.collector import Collector
from rlmonitor.collector.protocol import Destination, Greeting
from rlmonitor.schema import wire
from rlmonitor.schema.hardware import DEVICE_QUANTITIES, HOST_QUANTITIES, DeviceReading, Reading
from rlmonitor.schema.records import Batch, Heartbeat, Job, Phase, Process, Start
from tests.support.server import Server
from tests.support.uploads import steps_of
from tests.support.waiting import wait_until

HOSTS, DEVICES, READING_SECONDS = 128, 8, 5
PHASES = ("generate", "log_prob", "forward", "backward", "update")  # each rank ends one a second
RUN = "benchmark/fleet"


class Source:
    """A process, which reports when its collector's last receipt said to."""

    def __init__(self, name, content, **identity):
        self.process, self._content, self._sequence = Process(id=name, lane=name, **identity), content, count()
        self.due = time.monotonic() + 5 * random.random()

    def report(self, collector, **content):
        batch = Batch(sender=self.process, sequence=next(self._sequence), **(content or next(self._content)))
        receipt = collector.submit(
            Greeting(self.process.id, self.process.leader), [wire.pack(batch, wire.Priority.DETAIL)]
        )
        self.due = time.monotonic() + (READING_SECONDS if batch.readings else receipt.interval)
        return batch, receipt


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


def main(seconds=90):
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server:
        job = Job(run=RUN, id="fleet", started_ns=time.time_ns())
        collector = Collector(job, Destination(server.url, server.token, home, math.inf), watched=False)
        sources = [Source("driver", driver(), leader=True)]
        sources += [Source(f"rank_{n}", rank(f"rank_{n}"), host=f"host{n // DEVICES}") for n in range(HOSTS * DEVICES)]
        sources += [Source(f"sampler_{n}", sampler(f"host{n}")) for n in range(HOSTS)]
        sources[0].report(collector, start=Start())
        process, sent, scrapes, memory = psutil.Process(server.process.pid), 0, [], []
        cpu_before, start = sum(process.cpu_times()[:2]), time.monotonic()
        while (now := time.monotonic()) < start + seconds:
            sent += sum(len(source.report(collector)[0].phases) for source in sources if source.due <= now)
            if now > start + 5 * (len(scrapes) + 1):  # as often as Prometheus scrapes
                reply = server.http.get("/metrics")
                scrapes.append(reply.elapsed.total_seconds())
                memory.append((process.memory_info().rss / 1e6, psutil.Process().memory_info().rss / 1e6))
            time.sleep(0.05)
        cores = (sum(process.cpu_times()[:2]) - cpu_before) / seconds
        wait_until(lambda: collector.submit(Greeting("driver"), []).stored)
        collector.close()
        run = server.get("run", run=RUN)
        stored = sum(total[1] for total in run["attempts"][0]["phase_totals"]["rank"].values())
        report(f"records dropped or missing, with {sent:,} phases sent", run["dropped"] + sent - stored, "", at_most=0)
        report("alerts raised", len(server.alerts(RUN)), "", at_most=0)
        report("server CPU, scrapes included", cores, "cores", at_most=0.5)
        report("server memory", max(each for each, _ in memory), "MB", at_most=500)
        report(
            f"scrape of {reply.text.count(chr(10)):,} lines, median",
            1000 * statistics.median(scrapes),
            "ms",
            at_most=250,
        )
        report("  slowest", 1000 * max(scrapes), "ms")
        for name, sizes in zip(("server", "collector"), zip(*memory, strict=True), strict=True):
            report(f"{name} memory, growth over the second half", sizes[-1] - sizes[len(sizes) // 2], "MB")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
