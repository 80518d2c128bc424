"""What the calls cost a trainer, beside the peers: python -m benchmarks.client_calls"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.report import report
from tests.support.server import Server

_TARGETS = {"log": 20, "gauge": 1.5, "phase": 3}
_IMPORT = "import time; start = time.perf_counter(); import rlmonitor; print(time.perf_counter() - start)"
# Alternating stretches can't separate a 1% cost from a machine's drift, so this adds up the cost itself: the time
# inside the calls, and all the CPU time of the other threads, as if each held the GIL.
_LOOP = """
import os, time, rlmonitor
from benchmarks.products import ROWS, start_ray
if os.environ["WITH_RAY"]:
    start_ray()
rlmonitor.init("benchmark", "loop")
time.sleep(8)

def stretch(monitored, seconds=20):
    clock, inside, tick = time.perf_counter, 0.0, 0
    start, others = clock(), time.process_time() - time.thread_time()
    while tick < 1000 * seconds:
        tick += 1
        while clock() < start + tick / 1000:
            sum(range(200))
        before = clock()
        if monitored:
            with rlmonitor.phase("work"):
                pass
            if tick % 100 == 0:
                rlmonitor.log(ROWS[tick % 257])
        inside += clock() - before
    return inside / seconds, (time.process_time() - time.thread_time() - others) / seconds

inside, others = stretch(True)
rlmonitor.finish()
empty, idle = stretch(False, 10)
print(100 * (inside - empty + others - idle))
"""


def _printed(source, **environment):
    done = subprocess.run(
        [sys.executable, "-c", source], env={**os.environ, **environment}, stdout=subprocess.PIPE, check=True
    )
    return float(done.stdout.split()[-1])


def main():
    report("import rlmonitor", 1000 * statistics.median(_printed(_IMPORT) for _ in range(9)), "ms", at_most=50)
    with tempfile.TemporaryDirectory() as home, Server(Path(home)):
        ours = peers.measure("rlmonitor", "calls", RLMONITOR_HOME=home)
        for call, target in _TARGETS.items():
            report(f"{call}{' of 150 scalars' * (call == 'log')}, median", ours[call], "µs", at_most=target)
        for label, with_ray in (("through Ray", "1"), ("without Ray", "")):
            cost = _printed(_LOOP, RLMONITOR_HOME=home, WITH_RAY=with_ray)
            report(f"10 steps and 1,000 phases a second, {label}", cost, "%", at_most=1)
    for peer in ("rl-insight", "trackio"):
        for call, microseconds in peers.measure(peer, "calls").items() if peers.interpreter_of(peer) else ():
            report(f"{peer}: {call}, median", microseconds, "µs")
            report("  against ours", microseconds / ours[call], "times", at_least=2)


if __name__ == "__main__":
    main()
