"""What the rollout pipeline, the objectives and the readers cost: python -m benchmarks.rollout_pipeline [TOKENIZER]"""

import statistics
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.report import report
from rlmonitor.importers.rollouts import read_rollouts
from rlmonitor.objectives.algorithms import load_algorithms
from rlmonitor.objectives.explain import explain, token_arrays
from rlmonitor.rollouts.batch import Columns, RolloutBatch
from rlmonitor.rollouts.convert import to_rollout
from rlmonitor.rollouts.jsonl import rollout_line
from rlmonitor.rollouts.processor import RolloutProcessor, rollout_pipeline
from rlmonitor.rollouts.tokenizer import Tokenizer

GROUP = 16
FIGURES = ("old_logprobs", "rollout_logprobs", "ref_logprobs")


class Words:
    """Stands in for a tokenizer, where none is given: each id is a word of its own."""

    def decode(self, ids, skip_special_tokens):
        return "".join(f" {each:x}"[:5] for each in ids)


def padded_batch(rollouts, tokens):
    """As a trainer holds it, with every response at full length."""
    random, shape = np.random.default_rng(0), (rollouts, tokens)
    arrays = {name: -random.standard_exponential(shape, dtype=np.float32) for name in FIGURES}
    arrays["token_ids"] = (50_000 ** random.random(shape, dtype=np.float32)).astype(np.int64)
    arrays["action_mask"] = np.ones(shape, np.int64)
    arrays["advantages"] = np.repeat(random.normal(size=(rollouts, 1)).astype(np.float32), tokens, axis=1)
    arrays["prompt_ids"] = arrays["token_ids"][:, :256]
    return arrays


def from_columns(arrays, step, tokenizer):
    rollouts, tokens = arrays["token_ids"].shape
    random = np.random.default_rng(step)
    columns = Columns(
        reward=random.random(rollouts),
        rewards={name: random.random(rollouts) for name in ("correct", "format")},
        group=[f"prompt-{row // GROUP}" for row in range(rollouts)],
        data_source=["math", "code"] * (rollouts // 2),
        length=np.full(rollouts, tokens),
    )

    def fetch(rows, fields):
        return [{name: arrays[name][row] for name in fields or arrays if name in arrays} for row in rows]

    return RolloutBatch(step=step, columns=columns, fetch=fetch, tokenizer=tokenizer)


def as_dicts(arrays):
    rows = range(len(arrays["token_ids"]))
    return [{"reward": row % 3, "group": row // GROUP} | {name: arrays[name][row] for name in arrays} for row in rows]


def milliseconds(work, runs=7, clock=time.thread_time):
    """The median time of `work(run)`: by default, CPU time."""
    times = []
    for run in range(runs):
        start = clock()
        work(run)
        times.append(1000 * (clock() - start))
    return statistics.median(times)


def pipeline(rollouts, tokens, tokenizer):
    arrays, processor = padded_batch(rollouts, tokens), RolloutProcessor(rollout_pipeline())
    size, dicts = f"{rollouts:,} x {tokens:,}", as_dicts(arrays)

    def capture(step):
        return processor.capture(from_columns(arrays, step, tokenizer))

    report(f"{size}: training thread, from columns", milliseconds(capture), "ms", at_most=50)
    given = milliseconds(lambda step: processor.capture(RolloutBatch.from_rollouts(dicts, step=step)))
    report(f"{size}: training thread, from dicts of arrays", given, "ms", at_most=50)
    # Sharing rows keeps the lists within memory.
    some = [{name: np.asarray(data).tolist() for name, data in row.items()} for row in dicts[: 2**21 // tokens]]
    lists = [some[row % len(some)] | {"group": row // GROUP} for row in range(rollouts)]
    given = milliseconds(lambda step: processor.capture(RolloutBatch.from_rollouts(lists, step=step)))
    report(f"{size}: training thread, from dicts of lists", given, "ms", at_most=50)
    captured = [capture(step) for step in range(7)]
    report(f"{size}: background thread", milliseconds(lambda step: processor.process(captured[step])), "ms")
    stored = max(len(msgspec.msgpack.encode(processor.process(batch))) for batch in captured)
    report(f"{size}: stored", stored / 1e6, "MB", at_most=2)
    tracemalloc.start()
    processor.process(capture(0))
    report(f"{size}: peak memory of both threads", tracemalloc.get_traced_memory()[1] / 1e6, "MB", at_most=200)
    tracemalloc.stop()


def objectives(tokens):
    group = [to_rollout(row | {"values": row["ref_logprobs"]}) for row in as_dicts(padded_batch(GROUP, tokens))]
    for name in ("grpo", "ppo"):
        algorithm = load_algorithms().get(name)
        cards = milliseconds(lambda run, algorithm=algorithm: explain(group, 0, run, algorithm))
        report(f"{GROUP} x {tokens:,}: {algorithm.name}'s cards for a token", cards, "ms")
    report(f"{GROUP} x {tokens:,}: colours", milliseconds(lambda run: token_arrays(group, run, algorithm)), "ms")


def reading(count=20_000):
    rollout = to_rollout({"prompt": "question " * 50, "response": "answer " * 300, "reward": 1, "group": 0})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rollouts.jsonl")
        path.write_text("".join(rollout_line(rollout, step=row // 1000) for row in range(count)))
        elapsed = milliseconds(lambda _: sum(step.batch.total for step in read_rollouts(path, report=print)), runs=3)
    report("reading JSON Lines of 2.5 kB rollouts", count / elapsed * 1000, "a second")


if __name__ == "__main__":
    for shape in ((64, 128), (4096, 4096), (512, 32_768)):
        pipeline(*shape, Tokenizer.load(sys.argv[1]) if len(sys.argv) > 1 else Tokenizer(Words()))
    for length in (4096, 32_768):
        objectives(length)
    reading()
