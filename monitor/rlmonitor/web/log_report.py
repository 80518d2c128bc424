"""A training log as a run's page, with no server."""

import math
from collections import defaultdict

import numpy as np

from rlmonitor.importers.logs.attempts import Attempts
from rlmonitor.importers.logs.model import Row, TrainingLog
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.runs import Attempt, RunSummary
from rlmonitor.schema.wording import printable
from rlmonitor.store.series import Series
from rlmonitor.views.health import judge_log
from rlmonitor.views.overview import overview
from rlmonitor.web.report import render_report


def render_log_report(log: TrainingLog, alerts: list[Alert]) -> str:
    attempts: list[Attempt] = []
    rows: list[Row] = []
    for number, own in enumerate(Attempts(log.reward_key).split(log.rows), 1):
        first = next(row for row in own if log.reward_key in row.values)
        rows = [row for row in rows if row.step < first.step] + own
        attempt = Attempt(attempt=number, state="finished", started_ns=first.time_ns, heard_ns=own[-1].time_ns)
        attempt.first_step, attempt.first_step_ns = first.step, first.time_ns
        attempts.append(attempt)
    logged: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in rows:
        for key in row.values:
            logged[key][row.step] = row

    def series_of(key: str) -> Series:
        own = [logged[key][step] for step in sorted(logged[key])]
        steps, times = np.array([row.step for row in own]), np.array([row.time_ns for row in own])
        return Series(steps, np.maximum.accumulate(times), np.array([row.values[key] for row in own], float))

    rewards = series_of(log.reward_key)
    summary = RunSummary(
        run=printable(log.files[-1].name),
        state="finished",
        step=int(rewards.steps[-1]),
        attempts=len(attempts),
        started_ns=attempts[-1].started_ns,
        ended_ns=attempts[-1].heard_ns,
        reward_key=log.reward_key,
        reward=reward if math.isfinite(reward := float(rewards.values[-1])) else None,
    )
    shown = overview(summary, attempts, list(logged), alerts)
    shown.health = judge_log(summary, alerts)
    replies = {"log": True, "metrics": [], "run": {"config": {}, "attempts": []}, "hardware/charts": []}
    return render_report(shown, series_of, replies)
