"""A page of a million stored rollouts, over HTTP: python -m benchmarks.rollout_store [ROLLOUTS [WORDS_IN_EACH]]"""

import struct
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from benchmarks.report import report
from benchmarks.rollout_pipeline import milliseconds
from rlmonitor.schema import wire
from rlmonitor.schema.records import Batch, Job, Process, Steps
from rlmonitor.schema.rollouts import RolloutStep, StoredRollout
from tests.support.server import Server

GROUP = 8
SEQUENCE = count()
QUERIES = {
    "the first page": {},
    "one step": {"step": 7},
    "a reward range, by reward": {"reward_min": 0.2, "reward_max": 0.9, "sort": "reward", "order": "desc"},
    "version, source and task": {"version_min": 3, "data_source": "code", "task_id": "task-77", "sort": "length"},
    "one prompt across training": {"prompt": "Problem 77: what is the sum?"},
    "a page half way through": {"offset": 0.5, "sort": "reward"},
    "a text in one rollout": {"q": "answer is 54321."},
    "a text in none": {"q": "no such phrase"},
    "a text in one in 50, by reward": {"q": "WAIT, let me", "sort": "reward"},
    "a text in all, by reward": {"q": "the answer", "sort": "reward", "reward_min": 0.1},
    "one letter": {"q": "e"},
    "one rare character": {"q": "@"},
    "two common letters that never meet": {"q": "7e"},
}


def send(server, run, **content):
    batch = Batch(sender=Process(id="benchmark"), sequence=next(SEQUENCE), **content)
    server.connection.upload(Job(run=run, id=run, started_ns=1), [wire.pack(batch, wire.Priority.STEPS).payload])


def rollout_steps(rollouts, words, step_size=1000):
    """Words of random letters, with the frequencies of a language."""
    random = np.random.default_rng(0)
    letters = list("etaoinshrdlucmfwypvbgk")
    vocabulary = np.array(["".join(random.choice(letters, random.integers(2, 9))) for _ in range(30_000)], object)
    for step in range(rollouts // step_size):
        texts = vocabulary[(len(vocabulary) ** random.random((step_size, words))).astype(int) - 1].tolist()
        numbered = zip(count(step * step_size), texts, random.random(step_size).tolist())
        batch = [
            StoredRollout(
                prompt=f"Problem {row // GROUP % 5000}: what is the sum?",
                response=f"{' '.join(text)}{'. Wait, let me check' * (row % 50 == 0)}. The answer is {row}.",
                reward=reward,
                group=str(row // GROUP),
                task_id=f"task-{row // GROUP % 5000}",
                data_source=("math", "code")[row // GROUP % 2],
                model_version=step,
                length=row * 7 % 997,
            )
            for row, text, reward in numbered
        ]
        yield RolloutStep(step=step, total=step_size, rollouts=batch)


def fill(server, rollouts, words):
    elapsed = 0.0
    for step in rollout_steps(rollouts, words):
        start = time.perf_counter()
        send(server, "bench/full", rollouts=[step])
        elapsed += time.perf_counter() - start
    report("storing", rollouts / elapsed, "a second")


def measure(server, rollouts):
    process = psutil.Process(server.process.pid)
    for name, given in QUERIES.items():
        query = given | {"offset": int(given.get("offset", 0) * rollouts), "run": "bench/full"}
        page = server.get("rollouts", **query)
        total = f"{'' if page['total_is_exact'] else 'about '}{page['total']:,}"
        before = sum(process.cpu_times()[:2])
        elapsed = milliseconds(lambda _, query=query: server.get("rollouts", **query), 5, time.perf_counter)
        report(f"{name} ({total})", elapsed, "ms", at_most=200)
        report("    the server's CPU time", (sum(process.cpu_times()[:2]) - before) * 1000 / 5, "ms")
    keys, values = [f"key{number}" for number in range(100)], struct.pack("<100d", *range(100))
    for run, name in (("bench/empty", "no rollouts"), ("bench/full", "all these rollouts")):
        elapsed = milliseconds(
            lambda step, run=run: send(server, run, steps=[Steps(keys, [step], [1], values)]), 200, time.perf_counter
        )
        report(f"storing a step's scalars, in a run with {name}", elapsed, "ms")


def main(rollouts=1_000_000, words=60):
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "home")) as server:
        fill(server, rollouts, words)
        report("on disk", sum(file.stat().st_size for file in server.home.runs.iterdir()) / rollouts, "bytes each")
        measure(server, rollouts)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
