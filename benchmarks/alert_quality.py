"""How well the training-health detectors tell failed runs from healthy ones, and what they cost.

usage: python -m benchmarks.alert_quality [CORPUS] [--runs N] [--seed S]

CORPUS is a folder of logs with a manifest.tsv, whose columns include file, label, onset_step and obvious_step.
"""

import argparse
import csv
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import numpy as np
from msgspec.structs import replace

from benchmarks.healthy_runs import Floats, simulate
from benchmarks.report import report
from rlmonitor.alerts.health import TrainingHealth
from rlmonitor.alerts.health.changes import row_noise
from rlmonitor.importers.logs import read_log
from rlmonitor.importers.logs.diagnose import diagnose
from rlmonitor.importers.logs.model import Row, TrainingLog
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.signals import meaning_of
from rlmonitor.settings.health import HealthSettings
from rlmonitor.settings.model import Settings

STEPS = 10_000
DROP_STEP = 5_000


@dataclass
class Case:
    log: TrainingLog
    label: str
    onset_step: int
    obvious_step: int

    @property
    def failed(self) -> bool:
        return self.label in ("collapse", "nonfinite")


Change = Callable[[Case], list[Row]]


def read_corpus(folder: Path) -> list[Case]:
    with (folder / "manifest.tsv").open(newline="") as file:
        return [
            Case(read_log(folder / r["file"]), r["label"], int(r["onset_step"] or 0), int(r["obvious_step"] or 0))
            for r in csv.DictReader(file, delimiter="\t")
        ]


def caught_in_time(case: Case, log: TrainingLog, alerts: Sequence[Alert]) -> bool:
    """A critical alert fires at some step from the onset to five logged rows after the failure is obvious."""
    later = [step for step in log.series(log.reward_key) if step > case.obvious_step]
    deadline = max(later[:5], default=case.obvious_step)
    return any(
        alert.severity == "critical"
        and (alert.step or 0) <= deadline
        and (alert.resolved_step is None or alert.resolved_step > case.onset_step)
        for alert in alerts
    )


def score(cases: list[Case], change: Change) -> tuple[int, int]:
    """Failures caught in time, and healthy runs with a critical alert."""
    caught = false_alarms = 0
    for case in cases:
        log = replace(case.log, rows=change(case))
        alerts = diagnose(log, Settings())
        caught += case.failed and caught_in_time(case, log, alerts)
        false_alarms += case.label == "healthy" and any(alert.severity == "critical" for alert in alerts)
    return caught, false_alarms


def rewarded(case: Case) -> list[Row]:
    return [row for row in case.log.rows if case.log.reward_key in row.values]


def thinned(stride: int) -> Change:
    return lambda case: rewarded(case)[stride - 1 :: stride]


def averaged(size: int) -> Change:
    """As TRL logs with `logging_steps`."""

    def merge(rows: list[Row]) -> Row:
        values = {key: fmean(row.values[key] for row in rows if key in row.values) for key in rows[-1].values}
        return replace(rows[-1], values=values)

    def change(case: Case) -> list[Row]:
        rows = rewarded(case)
        return [merge(rows[end - size : end]) for end in range(size, len(rows) + 1, size)]

    return change


def keeping(*signals: str) -> Change:
    def change(case: Case) -> list[Row]:
        def kept(key: str) -> bool:
            return key == case.log.reward_key or (meaning_of(key) or ("", 0))[0] in signals

        return [replace(row, values={k: v for k, v in row.values.items() if kept(k)}) for row in case.log.rows]

    return change


def started_late(case: Case) -> list[Row]:
    """Without the first half of the rows, or of those before the onset."""
    rows = rewarded(case)
    return rows[sum(not case.failed or row.step < case.onset_step for row in rows) // 2 :]


def noisier(case: Case) -> list[Row]:
    """With twice the reward's variance."""
    rows, key, rng = rewarded(case), case.log.reward_key, np.random.default_rng(0)
    noise = row_noise([row.values[key] for row in rows if not case.failed or row.step <= case.obvious_step])
    return [replace(row, values={**row.values, key: row.values[key] + rng.normal(0, noise)}) for row in rows]


def like_trl(case: Case) -> list[Row]:
    """Means of 5 rows, with no entropy."""
    merged = Case(replace(case.log, rows=averaged(5)(case)), case.label, case.onset_step, case.obvious_step)
    return keeping("response_length", "kl", "grad_norm", "loss", "reward_std")(merged)


CHANGES: dict[str, Change] = {
    "every 2nd row": thinned(2),
    "every 5th row": thinned(5),
    "means of 5 rows": averaged(5),
    "means of 10 rows": averaged(10),
    "no entropy": keeping("response_length", "kl", "grad_norm", "truncation", "loss"),
    "means of 5 rows and no entropy": like_trl,
    "reward alone": keeping(),
    "late start": started_late,
    "noisier reward": noisier,
}


def measure_dating(failed: list[Case]) -> None:
    """The first critical alert of each failure, against the labelled onset."""
    pages = [
        (case.onset_step, page)
        for case in failed
        if (page := next((a for a in diagnose(case.log, Settings()) if a.severity == "critical"), None))
    ]
    errors = [abs((page.onset_step or 0) - onset) for onset, page in pages]
    margins = [onset - (page.last_healthy_step or 0) for onset, page in pages]
    report("Error of the onset, median", median(errors), "steps")
    report("  largest", max(errors), "steps")
    report("Last healthy step before the onset, median", median(margins), "steps")
    report("  least", min(margins), "steps")
    report("  most", max(margins), "steps")


def measure_corpus(cases: list[Case]) -> None:
    failed, healthy = [case for case in cases if case.failed], [case for case in cases if case.label == "healthy"]
    caught, false_alarms = score(cases, lambda case: case.log.rows)
    report(f"Failures caught in time, of {len(failed)}", caught, "runs", at_least=len(failed))
    report(f"Healthy runs with a critical alert, of {len(healthy)}", false_alarms, "runs", at_most=0)
    warnings = Counter(a.name for case in healthy for a in diagnose(case.log, Settings()) if a.severity == "warning")
    steps = sum(len(case.log.series(case.log.reward_key)) for case in healthy)
    report(f"Warnings in 500 healthy steps, of {steps:,}", 500 * warnings.total() / steps, "", at_most=1)
    for name, count in warnings.most_common():
        report(f"  {name}", count, "warnings")
    firsts = [(case, min((a.step or 0 for a in diagnose(case.log, Settings())), default=None)) for case in failed]
    leads = [case.onset_step - step for case, step in firsts if step is not None and step < case.onset_step]
    report(f"Failures with an alert before their onset, of {len(failed)}", len(leads), "runs")
    if leads:
        report("  median lead", median(leads), "steps")
    measure_dating(failed)
    for name, change in CHANGES.items():
        caught, false_alarms = score(failed + healthy, change)
        report(f"With {name}: failures caught in time", caught, "runs")
        report(f"With {name}: healthy runs with a critical alert", false_alarms, "runs")


def first_page(reward: Floats, from_step: int = 0) -> int | None:
    health = TrainingHealth(HealthSettings())
    for step, value in enumerate(reward.tolist()):
        changed = health.observe(step, {"reward": value})
        if changed and step >= from_step and any(a.firing and a.severity == "critical" for a in changed):
            return step
    return None


def measure_false_alarms(rng: np.random.Generator, runs: int) -> None:
    alarms: Counter[str] = Counter()
    for _ in range(runs):
        alarms.update({name: int(first_page(c.reward) is not None) for name, c in simulate(rng, STEPS).items()})
    total = runs * len(alarms)
    report(f"False alarms in {total:,} healthy runs of {STEPS:,} steps", 100 * alarms.total() / total, "%", at_most=1)
    for name, count in alarms.items():
        report(f"  {name}", 100 * count / runs, "%")


def measure_injected_drops(rng: np.random.Generator, runs: int) -> None:
    """Half of the gain goes at `DROP_STEP`. Only runs whose gain is at least four times their noise count."""
    keep = np.where(np.arange(STEPS) < DROP_STEP, 1.0, 0.5)
    pages: list[tuple[float, int | None]] = []
    for _ in range(runs):
        for reward, mean in simulate(rng, STEPS, keep).values():
            gain, noise = mean[DROP_STEP - 1] - mean[0], np.std((reward - mean)[:DROP_STEP])
            if gain >= 4 * noise:
                pages.append((gain / noise, first_page(reward, DROP_STEP)))
    for title, most in (("at least 4", np.inf), ("4 to 8", 8)):
        steps = [step for gain, step in pages if gain < most]
        delays = [step - DROP_STEP for step in steps if step is not None]
        name = f"Drops caught, of {len(steps):,} with a gain of {title} times the noise"
        report(name, 100 * len(delays) / len(steps), "%", at_least=95)
        report("  median delay", median(delays), "steps")


def measure_cost(rng: np.random.Generator) -> None:
    levels = {
        "actor/entropy": 0.3, "actor/kl_loss": 0.02, "actor/grad_norm": 0.5, "actor/pg_loss": 0.01,
        "actor/pg_clipfrac": 0.01, "response_length/mean": 900, "response_length/clip_ratio": 0.05,
        "training/rollout_probs_diff_mean": 0.003, "timing_s/step": 60, "perf/throughput": 1000,
        "hardware/host_memory_fraction": 0.5,
    }  # fmt: skip
    rows = []
    for curve in simulate(rng, 2 * STEPS).values():
        columns = {key: (level * rng.lognormal(0, 0.1, 2 * STEPS)).tolist() for key, level in levels.items()}
        columns["critic/score/mean"] = curve.reward.tolist()
        rows.append([dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)])
    start = time.process_time()
    for run in rows:
        health = TrainingHealth(HealthSettings())
        for step, values in enumerate(run):
            health.observe(step, values, (step + 1) * 60 * 10**9)
    report(
        "CPU time of a step with 12 signals",
        1e6 * (time.process_time() - start) / sum(map(len, rows)),
        "µs",
        at_most=30,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", nargs="?", type=Path, default=os.environ.get("RL_CORPUS"))
    parser.add_argument("--runs", type=int, default=200, help="of each simulated family; 0 for none")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    if arguments.corpus:
        measure_corpus(read_corpus(arguments.corpus))
    measure_cost(rng)
    if arguments.runs:
        measure_false_alarms(rng, arguments.runs)
        measure_injected_drops(rng, arguments.runs)


if __name__ == "__main__":
    main()
