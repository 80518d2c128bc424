"""The job: a driver that trains, and two Ray workers that sample and score. Only the driver calls `init`."""

import time
from typing import Any

import numpy as np
import ray

import rlmonitor
from rlmonitor.demo import policy, task
from rlmonitor.demo.policy import Integers, Samples, Weights
from rlmonitor.demo.rollouts import as_rollouts
from rlmonitor.demo.trainer import GROUP_SIZE, Trainer

STEPS, HANG_STEP, SPIKE_STEP = 200, 60, 140
LEARNING_RATE, SPIKED_RATE = 0.004, 5.0
WORKERS, PROMPTS_PER_WORKER = 2, 12
STALL_FLOOR_SECONDS, HANG_SECONDS = 8, 20
_PACE_SECONDS = 0.15  # slows sampling, so that there is time to watch


class Worker:
    def __init__(self, rank: int) -> None:
        self._rank, self._random = rank, np.random.default_rng(rank + 1)

    def roll_out(self, weights: Weights, words: Integers, step: int) -> tuple[Samples, list[dict[str, float]]]:
        lane, started = f"worker_{self._rank}", time.monotonic()
        with rlmonitor.phase("generate", lane, step=step):
            samples = policy.sample(weights, words, self._random)
            time.sleep(_PACE_SECONDS)
        rlmonitor.observe("demo_generation_seconds", time.monotonic() - started, worker=self._rank)
        rlmonitor.count("demo_generated_tokens", samples.mask.sum(), worker=self._rank)
        with rlmonitor.phase("score", lane, step=step):
            if step == HANG_STEP and self._rank == 1:
                wait_for_the_judge()
            return samples, [
                task.score(task.WORDS[word], answer) for word, answer in zip(words, samples.answers(), strict=True)
            ]


def wait_for_the_judge() -> None:
    """As a reward function does when a service that it calls stops answering."""
    time.sleep(HANG_SECONDS)


def start_run() -> None:
    config = {
        "algorithm": {"adv_estimator": "grpo"},
        "task": "spell a word backwards",
        "group_size": GROUP_SIZE,
        "learning_rate": LEARNING_RATE,
        "mistake": f"the learning rate becomes {SPIKED_RATE} at step {SPIKE_STEP}",
    }
    alerts = {"notify": False, "stall": {"min_seconds": STALL_FLOOR_SECONDS}}
    rlmonitor.init("demo", time.strftime("grpo-%m%d-%H%M%S"), config=config, total_steps=STEPS, alerts=alerts)


def train() -> None:
    random = np.random.default_rng(0)
    trainer = Trainer(random)
    with rlmonitor.phase("start_workers"):
        workers: list[Any] = [ray.remote(Worker).remote(rank) for rank in range(WORKERS)]
        ray.get([worker.__ray_ready__.remote() for worker in workers])
    for step in range(1, STEPS + 1):
        started = time.monotonic()
        with rlmonitor.phase("step"):
            with rlmonitor.phase("gen"):
                prompts = random.integers(len(task.WORDS), size=(WORKERS, PROMPTS_PER_WORKER)).repeat(
                    GROUP_SIZE, axis=1
                )
                parts = ray.get(
                    [
                        worker.roll_out.remote(trainer.weights, words, step)
                        for worker, words in zip(workers, prompts, strict=True)
                    ]
                )
            generated = time.monotonic()
            samples = Samples(
                prompts.ravel(),
                np.vstack([part.tokens for part, _ in parts]),
                np.vstack([part.mask for part, _ in parts]),
                np.vstack([part.log_probs for part, _ in parts]),
            )
            scores = [each for _, own in parts for each in own]
            with rlmonitor.phase("update_actor"):
                rewards = np.array([sum(each.values()) for each in scores])
                update = trainer.update(samples, rewards, LEARNING_RATE if step < SPIKE_STEP else SPIKED_RATE)
        ended = time.monotonic()
        timing = {"step": ended - started, "gen": generated - started, "update_actor": ended - generated}
        throughput = samples.mask.sum() / timing["step"]
        rlmonitor.log({**update.figures, "timing_s": timing, "perf/throughput": throughput}, step)
        rlmonitor.log_rollouts(as_rollouts(samples, scores, update, version=step - 1), step)
