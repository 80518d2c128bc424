"""A run's state, its signals, every key, and its alerts."""

from collections.abc import Sequence
from typing import get_args

from rlmonitor.alerts import outside
from rlmonitor.alerts.silences import Silences
from rlmonitor.schema.runs import State
from rlmonitor.schema.signals import SIGNALS
from rlmonitor.server.exporter.text import Family
from rlmonitor.server.open_run import OpenRun


def families(runs: Sequence[OpenRun], silences: Silences) -> list[Family]:
    state = Family("gauge", "rl_run_state", "1 for the state that the run is in.", ["run", "state"])
    step = Family("gauge", "rl_step", "The highest step logged.", ["run"])
    planned = Family("gauge", "rl_planned_steps", "The step at which training is due to end.", ["run"])
    attempts = Family("gauge", "rl_attempts", "How often the run has been started.", ["run"])
    started = Family("gauge", "rl_start_timestamp_seconds", "When the newest attempt started.", ["run"])
    heard = Family("gauge", "rl_last_contact_timestamp_seconds", "The time of the run's newest record.", ["run"])
    stepped = Family("gauge", "rl_last_step_timestamp_seconds", "When the highest step was logged.", ["run"])
    scalar = Family("gauge", "rl_scalar", "The value last logged for a key.", ["run", "key"])
    dropped = Family("counter", "rl_dropped_records", "Records that were not stored.", ["run", "reason"])
    firing = Family("gauge", "rl_alert_firing", "1 while an alert fires.", ["run", "alert", "severity"])
    muted = Family("gauge", "rl_alert_muted", "1 while a firing alert is sent to nobody.", ["run", "alert"])
    signals = {name: Family("gauge", f"rl_{name}", signal.help, ["run"]) for name, signal in SIGNALS.items()}
    for run in runs:
        assert run.newest is not None
        name, summary, (attempt, parts) = run.name, run.summary, run.newest
        for each in get_args(State):
            state.add([name, each], summary.state == each)
        for family, value in (
            (step, summary.step),
            (planned, summary.total_steps),
            (attempts, summary.attempts),
            (started, summary.started_ns * 1e-9),
            (heard, summary.heard_ns * 1e-9),
            (stepped, attempt.step_ns * 1e-9 or None),
        ):
            if value is not None:
                family.add([name], value)
        signal_keys, latest = run.signal_keys, dict(parts.scalars.latest)
        for key, number in latest.items():
            scalar.add([name, key], number)
        for signal, key in signal_keys.items():
            if key in latest:
                signals[signal].add([name], latest[key])
        for reason, records in summary.dropped_by_reason.items():
            dropped.add([name, reason], records)
        alerts = [each for each in run.ledger.firing() if each.source != outside.SOURCE]  # Prometheus has its own
        for alert, severity in {(each.name, each.severity) for each in alerts}:
            firing.add([name, alert, severity], 1)
        for alert in {each.name for each in alerts if not each.notify or silences.covers(each)}:
            muted.add([name, alert], 1)
    return [state, step, planned, attempts, started, heard, stepped, *signals.values(), scalar, dropped, firing, muted]
