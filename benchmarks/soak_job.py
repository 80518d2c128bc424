"""The soak's Ray job. It uses nothing of rlmonitor but its public calls."""

import random
import time
from pathlib import Path

import numpy as np
import ray

import rlmonitor
from benchmarks.products import ROWS, start_ray

PROJECT, NAME = "benchmark", "soak"
STEPS_A_SECOND, WORKERS, VISIT_SECONDS = 5, 3, 10
_PROMPTS, _GROUP_SIZE, _TOKENS, _TURNS = 4, 4, 64, 5
_WORDS = [f" word{number}" for number in range(5000)]


@ray.remote(num_cpus=0)
class SoakWorker:
    def __init__(self, rank):
        self._rank = rank

    def generate(self, step):
        lane = f"worker_{self._rank}"
        with rlmonitor.phase("generate", lane, step=step):
            for turn in range(_TURNS):
                with rlmonitor.phase("turn", lane):
                    rlmonitor.count("tool_calls", tool=f"tool_{turn}")
        rlmonitor.observe("generation_seconds", random.expovariate(1), worker=self._rank)
        rlmonitor.gauge("queue_depth", random.randrange(100), worker=self._rank)


@ray.remote(num_cpus=0, max_calls=1)
def visit():
    """Ray ends its process afterwards, so each visit has a new process id and a new lane."""
    for _ in range(20):
        with rlmonitor.phase("evaluate"):
            time.sleep(0.1)
        rlmonitor.count("evaluations")


def rollouts_of(step, generator):
    for number in range(_PROMPTS * _GROUP_SIZE):
        ids, logprobs = generator.integers(len(_WORDS), size=_TOKENS), -generator.exponential(size=_TOKENS)
        tokens, group = [_WORDS[each] for each in ids.tolist()], number // _GROUP_SIZE
        yield rlmonitor.Rollout(
            prompt=f"Question {group} of step {step}",
            response="".join(tokens),
            reward=generator.random(),
            group=group,
            task_id=f"{step}/{group}",
            tokens=tokens,
            token_ids=ids,
            rollout_logprobs=logprobs,
            old_logprobs=logprobs,
        )


def train(end_file):
    """Until there is such a file."""
    start_ray()
    rlmonitor.init(PROJECT, NAME)
    workers, visits = [SoakWorker.remote(rank) for rank in range(WORKERS)], []
    ray.get([worker.__ray_ready__.remote() for worker in workers])
    generator, start, step = np.random.default_rng(0), time.monotonic(), 0
    while not Path(end_file).exists():
        step += 1
        with rlmonitor.phase("step"):
            with rlmonitor.phase("gen"):
                ray.get([worker.generate.remote(step) for worker in workers])
            with rlmonitor.phase("update_actor"):
                time.sleep(max(0, start + step / STEPS_A_SECOND - time.monotonic()))
        if step % (VISIT_SECONDS * STEPS_A_SECOND) == 1:
            ray.get(visits)
            visits = [visit.remote()]
        rlmonitor.log(random.choice(ROWS), step)
        rlmonitor.log_rollouts(list(rollouts_of(step, generator)), step)
        rlmonitor.count("steps_done")
    ray.get(visits)
    rlmonitor.finish()
    print("steps trained:", step)
