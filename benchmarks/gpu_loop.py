"""What monitoring costs a loop that is bound by its kernel launches: python -m benchmarks.gpu_loop

It needs an NVIDIA GPU, and a torch with CUDA in this interpreter.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.report import report
from rlmonitor.hardware.nvidia import probe_nvidia
from rlmonitor.hardware.probe import Context
from tests.support.server import Server

_ROUNDS = 5
# One process takes turns, since two processes differ by more than the cost. It prints seconds for each iteration.
_LOOP = f"""
import time, torch, rlmonitor
from benchmarks.products import ROWS

model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(32))).cuda()
batch = torch.randn(64, 256, device="cuda")

def stretch(monitored, seconds=5):
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        count += 1
        if monitored:
            with rlmonitor.phase("forward"):
                model(batch)
            if count % 100 == 0:
                rlmonitor.log(ROWS[count % 257])
        else:
            model(batch)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count

for _ in range({_ROUNDS}):
    stretch(False, 1)
    bare = stretch(False)
    rlmonitor.init("benchmark", "gpu")
    stretch(True, 1)
    print(bare, stretch(True))
    rlmonitor.finish()
"""


def measure_readings(count=100):
    readings = probe_nvidia(Context(ranked=False, hurry=lambda: None))
    devices = len(next(readings).devices)
    wall, cpu = time.perf_counter(), time.thread_time()
    for _ in range(count):
        next(readings)
    report("a reading of one GPU", 1000 * (time.perf_counter() - wall) / count / devices, "ms")
    report("  in CPU time", 1000 * (time.thread_time() - cpu) / count / devices, "ms")
    readings.close()


def measure_loop(server, interval, target):
    environment = {**os.environ, **server.job_environment, "RLMONITOR_HARDWARE__INTERVAL_SECONDS": str(interval)}
    lines = subprocess.check_output([sys.executable, "-c", _LOOP], env=environment, text=True).splitlines()
    pairs = [tuple(map(float, line.split())) for line in lines]
    costs = [100 * (monitored / bare - 1) for bare, monitored in pairs]
    report(f"an iteration's slowdown, with a reading every {interval} s", statistics.median(costs), "%", at_most=target)
    report(f"  the least of {_ROUNDS} rounds", min(costs), "%")
    report("  the most", max(costs), "%")
    report("  an iteration", 1000 * statistics.median(bare for bare, _ in pairs), "ms")


if __name__ == "__main__":
    if shutil.which("nvidia-smi") is None or find_spec("torch") is None:
        print("Left out: it needs an NVIDIA GPU, and torch in this interpreter.")
        sys.exit()
    measure_readings()
    with tempfile.TemporaryDirectory() as home, Server(Path(home)) as server:
        measure_loop(server, 5, 1)
        measure_loop(server, 0.2, None)
