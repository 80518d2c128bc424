"""What hardware sampling costs a host, and what its readings cost the server.

python -m benchmarks.hardware_sampling [--hosts 128] [--days 7]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.report import report
from rlmonitor.schema.hardware import DEVICE_QUANTITIES, HOST_QUANTITIES, DeviceReading, Reading
from rlmonitor.schema.records import Batch, Job, Process
from rlmonitor.schema.wire import Priority, encode_upload, pack
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store.database import open_for_writing
from rlmonitor.store.reading_writer import ReadingWriter
from rlmonitor.store.readings import read_readings
from tests.hardware.fakes import GIB, WORKING_GPU, Accelerators
from tests.support.server import Server

INTERVAL, DEVICES, START_NS = 5, 8, 1_800_000_000 * 10**9
SAMPLER = """
import threading, time
from rlmonitor.hardware.sampler import Sampler
from rlmonitor.schema.records import Job
threading.Thread(target=Sampler(Job(run="a/b", id="c", started_ns=0), 5, lambda *_: None).run, daemon=True).start()
time.sleep(3)
before = time.process_time()
time.sleep(30)
print((time.process_time() - before) / 30)
"""
ACTOR = """
import psutil, ray, rlmonitor, time
ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=100 * 2**20, logging_level=40)
rlmonitor.init("a", "b")
def is_sampler(each):
    return "RlmonitorSampler" in (each.info["cmdline"] or [""])[0] and psutil.Process() in each.parents()
while not (found := list(filter(is_sampler, psutil.process_iter(["cmdline"])))):
    time.sleep(1)
time.sleep(10)
before = sum(found[0].cpu_times()[:2])
time.sleep(30)
print((sum(found[0].cpu_times()[:2]) - before) / 30)
"""


def sampling(folder: Path, server: Server) -> None:
    accelerators = Accelerators(folder / "accelerators")
    for index in range(DEVICES):
        accelerators.set_gpu(index, **WORKING_GPU)
    environment = {
        **os.environ,
        **accelerators.environment,
        **server.job_environment,
        "RLMONITOR_HOME": str(folder / "job"),
    }
    for name, source in (("in the trainer's process", SAMPLER), ("as a Ray actor, the whole process", ACTOR)):
        done = subprocess.run([sys.executable, "-c", source], env=environment, stdout=subprocess.PIPE, check=True)
        report(f"sampling 8 GPUs {name}", 100 * float(done.stdout.split()[-1]), "% core", at_most=1)


def made_reading(host: str, number: int, chance: np.random.Generator) -> Reading:
    """Steps of two minutes, with noise in all that moves on a real device."""
    busy, devices = number % 24 < 20, []
    for index, noise in enumerate(chance.random((DEVICES, 6)).tolist()):
        values = dict.fromkeys(DEVICE_QUANTITIES, 0.0) | {
            "up": 1,
            "memory_total_bytes": 80 * GIB,
            "power_limit_watts": 700,
            "memory_clock_hertz": 2.619e9,
            "utilization_ratio": round(busy * (0.6 + 0.4 * noise[0]), 2),
            "memory_used_bytes": (20 + 50 * busy + noise[1]) * GIB,
            "power_watts": 100 + busy * (400 + 200 * noise[2]),
            "temperature_celsius": round(50 + 15 * busy + 4 * noise[3]),
            "clock_hertz": 1.98e9 - 15e6 * round(4 * noise[4]),
            **dict.fromkeys(("link_sent_bytes", "link_received_bytes"), (number + noise[5]) * 50 * GIB),
        }
        devices.append(DeviceReading(str(index), "nvidia", values))
    own = {
        name: (number * each.counter + chance.random()) * 1000 * each.resolution
        for name, each in HOST_QUANTITIES.items()
    }
    return Reading(host, START_NS + number * INTERVAL * 10**9, INTERVAL, own, devices)


def ingesting(folder: Path, hosts: int) -> None:
    monitor, job = Monitor(Home(folder / "server"), Settings()), Job(run="a/b", id="c", started_ns=START_NS)
    chance, rounds, spent = np.random.default_rng(0), 256, 0.0
    for number in range(rounds):
        readings = [made_reading(f"host{host}", number, chance) for host in range(hosts)]
        batches = [
            Batch(sender=Process(id="s"), sequence=number * hosts + at, readings=[each])
            for at, each in enumerate(readings)
        ]
        payloads = [pack(batch, Priority.READINGS).payload for batch in batches]
        requests = 5 * INTERVAL  # as often as a collector uploads
        for body in [encode_upload(job, payloads[at::requests]) for at in range(min(requests, hosts))]:
            before = time.process_time()
            monitor.ingest(body)
            spent += time.process_time() - before
    monitor.close()
    report(f"storing and judging {hosts} hosts", 100 * spent / (rounds * INTERVAL), "% core", at_most=5)


def querying(folder: Path, hosts: int, days: float) -> None:
    """One host is written, and its rows are copied for the others."""
    path, count, chance = folder / "long.sqlite", int(days * 86400 / INTERVAL), np.random.default_rng(1)
    with closing(open_for_writing(path)) as database:
        database.execute("BEGIN")
        writer = ReadingWriter(database)
        for number in range(count):
            writer.add(made_reading("host1", number, chance))
        copies = f"WITH RECURSIVE n(i) AS (SELECT 2 UNION SELECT i + 1 FROM n WHERE i < {hosts}) INSERT INTO"
        database.execute(f"{copies} reading_streams SELECT i, 'host' || i, layout FROM n, reading_streams")
        database.execute(f"{copies} fresh_readings SELECT i, level, tick, cells FROM fresh_readings CROSS JOIN n")
        columns = "i, place, level, last_tick, first_tick, cells"
        database.execute(f"{copies} reading_chunks SELECT {columns} FROM reading_chunks CROSS JOIN n")
        database.execute("COMMIT")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        size = path.stat().st_size
        report(f"store of {hosts} hosts over {days:g} days", size / GIB, "GiB")
        report("for each reading of a device", size / (hosts * DEVICES * count), "bytes", at_most=20)
        end_ns = START_NS + count * INTERVAL * 10**9
        for name, seconds in (("10 minutes", 600), ("5 hours", 5 * 3600), ("3 days", 3 * 86400), ("all", days * 86400)):
            before = time.process_time()
            msgspec.json.encode(read_readings(database, "utilization_ratio", start_ns=end_ns - int(seconds * 1e9)))
            report(f"utilisation of every device as JSON: {name}", time.process_time() - before, "CPU s", at_most=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=128)
    parser.add_argument("--days", type=float, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ingesting(Path(scratch), arguments.hosts)
        querying(Path(scratch), arguments.hosts, arguments.days)
        with Server(Path(scratch, "home")) as started:
            sampling(Path(scratch), started)
