"""The runs of a site. Each count here is the usual one, and is multiplied by the site's scale."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from benchmarks.products import KEYS
from benchmarks.rollout_store import rollout_steps
from benchmarks.scaling.site import SCRATCH, Site
from rlmonitor.schema.hardware import DeviceReading, Reading
from rlmonitor.schema.records import Heartbeat, Metric, Phase, Target
from tests.support.made_runs import SECOND, MadeRun, agent_step, learning
from tests.web.rollout_runs import long_group, store

LARGE, LONG = "bench/large", "bench/long"
RUNS, STEPS, ALL_KEYS, RANKS, HOSTS, ROLLOUTS, TOKENS = 100, 10_000, 500, 64, 8, 100_000, 3200
STEP_SECONDS, READING_SECONDS, PHASES_A_STEP = 10, 60, 93
SIZES = (
    f"{RUNS} runs. One has {STEPS:,} steps of {ALL_KEYS} keys, {STEPS * PHASES_A_STEP:,} phases on {RANKS} ranks, "
    f"{STEPS * STEP_SECONDS // READING_SECONDS:,} readings of each of {HOSTS} hosts, and {ROLLOUTS:,} rollouts. "
    f"Another has a group of 16 responses of {TOKENS:,} tokens."
)
_CONFIG = {f"section_{section}": {f"option_{each}": each for each in range(30)} for section in range(20)}


def fill(site: Site) -> None:
    server, steps = site.server, STEPS * site.scale
    for number in range(RUNS * site.scale - 2):
        small = MadeRun(server, f"sweep/run-{number}", config={**_CONFIG, "seed": number})
        small.log(range(100), range(100), learning(100, number, collapse_at=None if number % 10 else 70))
        small.end()
    store(server, LONG, long_group(TOKENS * site.scale, 16))
    run = MadeRun(server, LARGE, config=_CONFIG, seconds_ago=steps * STEP_SECONDS + 60)
    with ThreadPoolExecutor(2) as threads:  # one makes batches while the server stores the other's
        list(threads.map(lambda add: add(run, site.scale), (_add_phases, _add_scalars, _add_rollouts, _add_readings)))
    run.send(metrics=_metrics(site.scale))
    run.latest = steps * STEP_SECONDS
    run.end()


def live_run(site: Site) -> MadeRun:
    """What a scrape shows, with ranks, hosts, metrics and endpoints that grow with the scale."""
    run, ranks = MadeRun(site.server, SCRATCH, seconds_ago=0), RANKS * site.scale
    run.log([1], [0], dict.fromkeys(KEYS, np.ones(1)))
    working = [Phase(rank + 1, 0, f"rank_{rank}", "update_actor", run.at(0)) for rank in range(ranks)]
    run.send(
        heartbeat=Heartbeat(time_ns=run.at(0), open_phases=working),
        readings=[_reading(host, run.at(0), 0.5) for host in range(HOSTS * site.scale)],
        metrics=_metrics(site.scale),
        targets=[Target(address=f"127.0.0.1:{9000 + host}", job="vllm") for host in range(HOSTS * site.scale)],
    )
    return run


def at_step(site: Site, step: float) -> int:
    """When a step of the large run began, in Unix nanoseconds."""
    return site.server.get("run", run=LARGE)["started_ns"] + round(step * STEP_SECONDS * SECOND)


def _add_scalars(run: MadeRun, scale: int) -> None:
    random, known = np.random.default_rng(0), learning(STEPS * scale, collapse_at=STEPS * scale - 500)
    others = [f"group_{key % 10}/key_{key}" for key in range(ALL_KEYS - len(known))]
    for first in range(0, STEPS * scale, 400):
        steps = np.arange(first, first + 400)
        columns = dict(zip(others, random.normal(1, 0.05, (len(others), len(steps))), strict=True))
        run.log(steps, (steps + 1) * STEP_SECONDS, {key: each[steps] for key, each in known.items()} | columns)


def _add_phases(run: MadeRun, scale: int) -> None:
    """Every step is a copy of one, which is far quicker to make. The ranks have no inner phases."""
    model: list[Phase] = []

    def note(lane, name, start, end, parent=0, **attributes):
        if name != "backward":
            model.append(
                Phase(len(model) + 1, parent, lane, name, run.at(start), run.at(end), None, attributes or None)
            )
        return len(model)

    agent_step(SimpleNamespace(phase=note), 0, ranks=RANKS, agents=1)
    assert len(model) == PHASES_A_STEP
    for first in range(0, STEPS * scale, 100):
        shifts = [(step * len(model), step * STEP_SECONDS * SECOND) for step in range(first, first + 100)]
        run.send(
            phases=[
                Phase(
                    *(each.id + ids, each.parent and each.parent + ids, each.lane, each.name),
                    *(each.start_ns + later, each.end_ns + later, None, each.attributes),
                )
                for ids, later in shifts
                for each in model
            ]
        )


def _add_rollouts(run: MadeRun, scale: int) -> None:
    """200 at every twentieth step."""
    steps = (replace(each, step=20 * each.step) for each in rollout_steps(ROLLOUTS * scale, words=20, step_size=200))
    while some := list(islice(steps, 25)):
        run.send(rollouts=some)


def _add_readings(run: MadeRun, scale: int) -> None:
    random, seconds = np.random.default_rng(0), range(0, STEPS * scale * STEP_SECONDS, READING_SECONDS)
    for first in range(0, len(seconds), 100):
        times = [run.at(second) for second in seconds[first : first + 100]]
        run.send(readings=[_reading(host, at, random.random()) for at in times for host in range(HOSTS)])


def _reading(host: int, time_ns: int, share: float) -> Reading:
    device = {"utilization_ratio": share, "memory_used_bytes": share * 4e10, "memory_total_bytes": 8e10}
    device |= {"power_watts": 600 * share, "temperature_celsius": 40 + 20 * share}
    own = {"cpu_utilization_ratio": share, "memory_used_bytes": share * 1e11, "disk_used_bytes": 1e12}
    devices = [DeviceReading(str(each), "nvidia", device) for each in range(8)]
    return Reading(f"node-{host}", time_ns, READING_SECONDS, own, devices)


def _metrics(scale: int) -> list[Metric]:
    return [Metric("gauge", "queue_length", {"worker": str(worker)}, worker) for worker in range(100 * scale)]
