"""What capture costs verl's training thread, on real tensors and a real TransferQueue.

Run it with an interpreter that has verl: scripts/loopback-only PYTHON -m benchmarks.rollout_hook [ROLLOUTS [TOKENS]]
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager

import numpy as np
import psutil
import ray
import torch
import transfer_queue
from omegaconf import OmegaConf
from tensordict import NonTensorStack, TensorDict
from verl import DataProto

from benchmarks.report import report
from benchmarks.rollout_pipeline import GROUP, Words, padded_batch
from rlmonitor.client.buffer import BUFFER
from rlmonitor.hooks.verl.capture.common import per_token_names
from rlmonitor.hooks.verl.patches import rollouts as hook

RUNS = 5


class Trainer:
    def __init__(self, tokens):
        self.tokenizer, self.global_steps = Words(), 1
        self.config = OmegaConf.create({"algorithm": {}, "actor_rollout_ref": {"rollout": {"response_length": tokens}}})


def make_batch(rollouts, tokens):
    arrays = padded_batch(rollouts, tokens)
    names = per_token_names(None) | {"prompt_ids": "prompts"}
    tensors = {names[name]: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}
    tensors["rm_scores"] = torch.zeros(rollouts, tokens)
    tensors["rm_scores"][:, -1] = torch.rand(rollouts)
    return tensors, {"uid": [f"prompt-{row // GROUP}" for row in range(rollouts)], "data_source": ["math"] * rollouts}


@contextmanager
def peak_memory(name):
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    report(f"{name}: growth of the process", (max(sizes) - sizes[0]) / 1e6, "MB", at_most=200)


def measure(name, step):
    """`step` returns the seconds that it has spent waiting, as a trainer does for its update."""
    times = []
    with peak_memory(name):
        for _ in range(RUNS):
            start, cpu_start = time.perf_counter(), time.thread_time()
            waited = step()
            times.append((time.perf_counter() - start - waited, time.thread_time() - cpu_start, waited))
            while BUFFER.rollouts.unfinished:
                time.sleep(0.01)
    assert not BUFFER.dropped and len(BUFFER.rollouts.ready) == RUNS
    BUFFER.rollouts.ready.clear()
    wall, cpu, waited = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    report(f"{name}: training thread", wall, "ms", at_most=50)
    report(f"{name}: training thread, CPU time", cpu, "ms")
    if waited:
        report(f"{name}: reading, beside the update", waited, "ms")


def legacy(trainer, tensors, labels):
    rollouts, tokens = tensors["responses"].shape
    attended = torch.ones(rollouts, tensors["prompts"].shape[1] + tokens, dtype=torch.int64)
    others = {name: np.array(column, object) for name, column in labels.items()}
    others |= {"__num_turns__": np.full(rollouts, 2), "correct": np.ones(rollouts)}
    data = DataProto.from_dict(tensors | {"attention_mask": attended}, others, {"reward_extra_keys": ["correct"]})

    def step():
        hook._updating(trainer)
        hook._measuring(data)
        return 0

    measure("legacy", step)


def v1(trainer, tensors, labels):
    rollouts, tokens = tensors["responses"].shape
    keys = [f"{uid}_{row}_0" for row, uid in enumerate(labels["uid"])]
    others = labels | {"extra_fields": [{"reward_extra_info": {"correct": 1.0}}] * rollouts}
    fields = tensors | {name: NonTensorStack(*column) for name, column in others.items()}
    fields = TensorDict(fields | {"num_turns": torch.full((rollouts,), 2)}, batch_size=rollouts)
    meta = transfer_queue.kv_batch_put(keys, "train", fields, [{"response_len": tokens} for _ in keys])

    def step():
        with hook._advantages_known(trainer, meta):
            pass
        start = time.perf_counter()
        hook._state.captures[0][0].join()
        waited = time.perf_counter() - start
        with hook._step_ends():
            return waited

    measure("v1", step)


def main(rollouts=4096, tokens=4096):
    trainer, batch = Trainer(tokens), make_batch(rollouts, tokens)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["RLMONITOR_HOME"] = folder
        legacy(trainer, *batch)
        ray.init("local", num_cpus=8, include_dashboard=False, logging_level=40, _temp_dir=folder)
        BUFFER.attended = True  # nothing is sent
        transfer_queue.init()
        v1(trainer, *batch)
        ray.shutdown()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
