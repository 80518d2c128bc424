"""The CPU time that the verl hooks add to the calling thread. It needs no verl.

python -m benchmarks.hook_overhead
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any

import wrapt

from benchmarks.report import report
from rlmonitor.client.buffer import BUFFER
from rlmonitor.hooks.verl import watching

_CALLS = 5000
_IMPORT = "import time; t = time.process_time(); import rlmonitor.hooks.verl; print(time.process_time() - t)"


def _timer(name: str, timings: dict[str, float]) -> Iterator[None]:
    yield


def _load(name: str, **members: object) -> Any:
    """An empty stand-in for one of verl's modules, which the plugin then patches."""
    module = ModuleType(name)
    vars(module).update(members)
    wrapt.notify_module_loaded(module)
    return module


def _microseconds(work: Callable[[], None]) -> float:
    rounds = []
    for _ in range(9):
        BUFFER.clear()
        start = time.thread_time()
        for _ in range(_CALLS):
            work()
        rounds.append(time.thread_time() - start)
    return min(rounds) / _CALLS * 1e6


def main() -> None:
    timers = _load("verl.utils.profiler.performance", _timer=_timer)

    def timed(name: str = "update_actor") -> None:
        with simple_timer(name):
            pass

    @contextmanager
    def simple_timer(name: str) -> Iterator[None]:
        yield from timers._timer(name, {})

    def run_agent_loop(*_: object, **__: object) -> None:
        timed("generate_sequences")
        timed("compute_score")

    worker = SimpleNamespace(_run_agent_loop=run_agent_loop)
    _load("verl.experimental.agent_loop.agent_loop", AgentLoopWorker=worker)

    def rollout() -> None:
        worker._run_agent_loop(None, {}, trajectory={"step": 3, "sample_index": 17}, uid="a", session_id=2)

    for on, state in ((False, "not named"), (True, "watched")):
        watching.switch(on)
        report(f"one of verl's timers, {state}", _microseconds(timed), "µs")
        report(f"a rollout of one turn and its reward, {state}", _microseconds(rollout), "µs")
    seconds = min(float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(5))
    report("loading the plugin in a bare interpreter", seconds * 1e3, "ms")


if __name__ == "__main__":
    main()
