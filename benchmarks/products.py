"""The same calls, made to rlmonitor or to a peer. Prints JSON. usage: products.py PRODUCT calls|scalars|phases"""

import json
import random
import statistics
import sys
import time

KEYS = [f"group_{number % 9}/metric_{number}/mean" for number in range(144)]
KEYS += [
    "critic/score/mean",
    "actor/entropy",
    "actor/kl_loss",
    "actor/grad_norm",
    "response_length/mean",
    "timing_s/step",
]
ROWS = [{key: random.gauss(1, 0.05) for key in KEYS} for _ in range(257)]


def start_ray():
    import ray

    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=300 * 2**20, logging_level=40)
    return ray


def open_rlmonitor(run):
    import rlmonitor

    ray = start_ray()
    rlmonitor.init("benchmark", run)
    while not ray.util.list_named_actors():
        time.sleep(0.1)
    time.sleep(6)  # for the actors to start
    return rlmonitor.log, rlmonitor.gauge, rlmonitor.phase, rlmonitor.finish


def open_rl_insight(run):
    import rl_insight

    start_ray()
    rl_insight.init("benchmark", run, {"server": {"url": "http://127.0.0.1:1"}})
    time.sleep(6)

    def log(values, step):  # as verl's logger for it does
        for key, value in values.items():
            rl_insight.metric_gauge(key.replace("/", "_"), value)

    return log, rl_insight.metric_gauge, rl_insight.trace_state, rl_insight.finish


def open_trackio(run):
    import trackio

    trackio.init(project="benchmark", name=run, embed=False)
    return lambda values, step: trackio.log(values, step=step), None, None, trackio.finish


def median_microseconds(call, calls):
    """Each call is timed alone, in bursts, with the product's background work going on."""
    times = []
    for number in range(calls):
        start = time.perf_counter_ns()
        call(number)
        times.append(time.perf_counter_ns() - start)
        if number % 50 == 49:
            time.sleep(0.01)
    return statistics.median(times) / 1000


def main(product, what):
    log, gauge, phase, finish = {"rlmonitor": open_rlmonitor, "rl-insight": open_rl_insight, "trackio": open_trackio}[
        product
    ](what)

    def one_phase(_):
        with phase("work"):
            pass

    if what == "calls":
        figures = {}
        if gauge:
            figures["gauge"] = median_microseconds(lambda _: gauge("depth", 0.5, queue="a"), 5000)
            figures["phase"] = median_microseconds(one_phase, 5000)
        figures["log"] = median_microseconds(
            lambda step: log(ROWS[step % 257], step), 100 if product == "rl-insight" else 2000
        )
    else:
        calls = 2_000_000 if what == "phases" else 200_000 if product == "rlmonitor" else 20_000
        start = time.perf_counter()
        for number in range(calls):
            one_phase(number) if what == "phases" else log(ROWS[number % 257], number)
        finish()
        figures = {"calls": calls, "seconds": time.perf_counter() - start}
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
