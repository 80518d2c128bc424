"""`profile timeline` on large traces, beside rl-insight.

    python -m benchmarks.profile_timeline [--peer ENVIRONMENT]

ENVIRONMENT is a virtual environment with `rl-insight[recipe]`. The traces, 700 MB at most, are written to a temporary
folder and deleted.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers
from benchmarks.costs import Cost, measure
from benchmarks.profile_traces import Totals, write_ascend, write_torch
from benchmarks.report import report

LOOPBACK_ONLY = Path(__file__).parents[1] / "scripts" / "loopback-only"
ROLES, RANKS, TRACE_BYTES = ["actor_compute_log_prob", "actor_update"], 8, 40 * 10**6
HUGE_TRACE_BYTES = 2 * 10**9
REPEATS = 3


def ours(traces: Path, expected: dict[tuple[str, int], Totals], repeats: int) -> Cost:
    output = traces.parent / "result.json"
    command: list[str | Path] = [sys.executable, "-m", "rlmonitor", "profile", "timeline", traces, "--json"]
    costs = [measure(command, output) for _ in range(repeats)]
    found = {
        (capture["role"], capture["rank"]): Totals(
            *(round(capture[f"{part}_us"] * 1000) for part in ("compute", "communication", "idle"))
        )
        for capture in json.loads(output.read_bytes())["captures"]
    }
    if found != expected:
        sys.exit(f"the breakdown is wrong: {found} is not {expected}")
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cluster(name: str, write: Callable[[Path, str, int, int, int], Totals], peer: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        traces = Path(scratch, "traces")
        expected = {
            (role, rank): write(traces, role, rank, (1 + 4 * turn) * 10**9, TRACE_BYTES)
            for turn, role in enumerate(ROLES)
            for rank in range(RANKS)
        }
        title, cost = f"16 {name} traces, 640 MB of JSON", ours(traces, expected, REPEATS)
        report(f"{title}: time", cost.seconds, "s")
        report(f"{title}: processor time", cost.cpu_seconds, "s")
        report(f"{title}: memory", cost.megabytes, "MB")
        if peer:
            options = [f"input.path={traces}", f"timeline.parser.type={name}", f"output.path={scratch}/peer"]
            theirs = measure([LOOPBACK_ONLY, peer / "bin" / "rl-insight-recipe", *options], Path(scratch, "peer.txt"))
            report("  rl-insight: time", theirs.seconds, "s")
            report("  rl-insight: processor time", theirs.cpu_seconds, "s")
            report("  rl-insight: memory", theirs.megabytes, "MB")
            report("  its time over ours", theirs.seconds / cost.seconds, "times", at_least=12)
            report("  our memory over its", cost.megabytes / theirs.megabytes, "times", at_most=0.5)


def huge_trace() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        traces = Path(scratch, "traces")
        cost = ours(traces, {("train", 0): write_torch(traces, "train", 0, 10**9, HUGE_TRACE_BYTES)}, repeats=1)
        report("One torch trace, 2 GB of JSON: time", cost.seconds, "s")
        report("One torch trace, 2 GB of JSON: memory", cost.megabytes, "MB", at_most=1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", type=lambda text: Path(text).absolute(), metavar="ENVIRONMENT")
    named = peers.interpreter_of("rl-insight")
    peer = parser.parse_args().peer or (named and Path(named).absolute().parent.parent)
    cluster("torch", write_torch, peer)
    cluster("mstx", write_ascend, peer)
    huge_trace()


if __name__ == "__main__":
    main()
