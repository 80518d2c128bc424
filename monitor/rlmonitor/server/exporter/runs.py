"""A run's state, its signals, every key, and its alerts."""

from collections.abc import Sequence
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from rlmonitor.alerts import outside
from rlmonitor.alerts.silences import Silences
from rlmonitor.schema.runs import State
from rlmonitor.schema.signals import SIGNALS
from rlmonitor.server.open_run import OpenRun


def families(runs: Sequence[OpenRun], silences: Silences) -> list[Metric]:
    state = GaugeMetricFamily("rl_run_state", "1 for the state that the run is in.", labels=["run", "state"])
    step = GaugeMetricFamily("rl_step", "The highest step logged.", labels=["run"])
    planned = GaugeMetricFamily("rl_planned_steps", "The step at which training is due to end.", labels=["run"])
    attempts = GaugeMetricFamily("rl_attempts", "How often the run has been started.", labels=["run"])
    started = GaugeMetricFamily("rl_start_timestamp_seconds", "When the newest attempt started.", labels=["run"])
    heard = GaugeMetricFamily(
        "rl_last_contact_timestamp_seconds", "The time of the run's newest record.", labels=["run"]
    )
    stepped = GaugeMetricFamily("rl_last_step_timestamp_seconds", "When the highest step was logged.", labels=["run"])
    scalar = GaugeMetricFamily("rl_scalar", "The value last logged for a key.", labels=["run", "key"])
    dropped = CounterMetricFamily("rl_dropped_records", "Records that were not stored.", labels=["run", "reason"])
    firing = GaugeMetricFamily("rl_alert_firing", "1 while an alert fires.", labels=["run", "alert", "severity"])
    muted = GaugeMetricFamily("rl_alert_muted", "1 while a firing alert is sent to nobody.", labels=["run", "alert"])
    signals = {name: GaugeMetricFamily(f"rl_{name}", signal.help, labels=["run"]) for name, signal in SIGNALS.items()}
    for run in runs:
        assert run.newest is not None
        name, summary, (attempt, parts) = run.name, run.summary, run.newest
        for each in get_args(State):
            state.add_metric([name, each], summary.state == each)
        for family, value in (
            (step, summary.step),
            (planned, summary.total_steps),
            (attempts, summary.attempts),
            (started, summary.started_ns * 1e-9),
            (heard, summary.heard_ns * 1e-9),
            (stepped, attempt.step_ns * 1e-9 or None),
        ):
            if value is not None:
                family.add_metric([name], value)
        signal_keys, latest = run.signal_keys, dict(parts.scalars.latest)
        for key, number in latest.items():
            scalar.add_metric([name, key], number)
        for signal, key in signal_keys.items():
            if key in latest:
                signals[signal].add_metric([name], latest[key])
        for reason, records in summary.dropped_by_reason.items():
            dropped.add_metric([name, reason], records)
        alerts = [each for each in run.ledger.firing() if each.source != outside.SOURCE]  # Prometheus has its own
        for alert, severity in {(each.name, each.severity) for each in alerts}:
            firing.add_metric([name, alert, severity], 1)
        for alert in {each.name for each in alerts if not each.notify or silences.covers(each)}:
            muted.add_metric([name, alert], 1)
    return [state, step, planned, attempts, started, heard, stepped, *signals.values(), scalar, dropped, firing, muted]
