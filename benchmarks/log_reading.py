"""Times `rlmonitor check` on 50 MB of log in each format, as a whole process.

python -m benchmarks.log_reading [--megabytes N] [--only FORMAT]
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from benchmarks.costs import measure
from benchmarks.report import report
from tests.importers.logs import writers

Metrics = dict[str, float]
Writer = Callable[[list[tuple[int, Metrics]]], bytes]

_VERL_SIGNALS = "critic/score/mean actor/entropy actor/kl_loss actor/grad_norm response_length/mean timing_s/step"
VERL_KEYS = _VERL_SIGNALS.split() + [f"actor/other_metric_{index}/mean" for index in range(74)]
_TRL_SIGNALS = "reward loss grad_norm learning_rate reward_std kl entropy completions/mean_length"
_TRL_KEYS = _TRL_SIGNALS.split() + [f"rewards/function_{index}/mean" for index in range(17)]
_FORMATS: dict[str, tuple[Writer, list[str]]] = {
    "verl-console": (writers.verl_console, VERL_KEYS),
    "verl-file": (writers.verl_file, VERL_KEYS),
    "csv": (writers.csv_table, VERL_KEYS),
    "trl-console": (writers.trl_console, _TRL_KEYS),
    "trainer-state": (writers.trainer_state, _TRL_KEYS),
    "tensorboard": (writers.tensorboard, VERL_KEYS),
    "wandb": (writers.wandb, VERL_KEYS),
}


def random_steps(keys: list[str]) -> Iterator[tuple[int, Metrics]]:
    generator = random.Random(0)
    for step in count(1):
        yield step, {key: generator.gauss(0.5, 0.03) for key in keys}


def _measure(name: str, megabytes: float, folder: Path) -> None:
    write, keys = _FORMATS[name]
    sample = random_steps(keys)
    steps = round(megabytes * 1e6 * 100 / len(write([next(sample) for _ in range(100)])))
    path = folder / "log"
    path.write_bytes(write([next(sample) for _ in range(steps)]))
    output = folder / "result.json"
    cost = measure([sys.executable, "-m", "rlmonitor", "check", "--json", path], output)
    assert json.loads(output.read_bytes())["steps"] == steps
    label = f"check {name}, {path.stat().st_size / 1e6:.0f} MB, {steps:,} steps of {len(keys)} keys"
    report(label, cost.seconds, "s", at_most=3 if megabytes == 50 else None)
    report("  of CPU", cost.cpu_seconds, "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--only", choices=_FORMATS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else _FORMATS:
            _measure(name, arguments.megabytes, Path(folder))


if __name__ == "__main__":
    main()
