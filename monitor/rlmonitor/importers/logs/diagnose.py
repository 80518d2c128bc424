"""Runs the training-health detectors over a whole log, as the server would have while it was written."""

from msgspec.structs import replace

from rlmonitor.alerts.health import TrainingHealth
from rlmonitor.importers.logs.attempts import Attempts
from rlmonitor.importers.logs.model import Row, TrainingLog
from rlmonitor.schema.alerts import Alert
from rlmonitor.settings.model import Settings


def diagnose(log: TrainingLog, settings: Settings) -> list[Alert]:
    """The alerts of every attempt, in the order that they fired. Attempts count from 1."""
    alert_settings = replace(settings.alerts, reward_key=log.reward_key)
    alerts: list[Alert] = []
    history: list[Row] = []
    for attempt, rows in enumerate(Attempts(log.reward_key).split(log.rows), 1):
        first_step = next(row.step for row in rows if log.reward_key in row.values)
        history = [row for row in history if row.step < first_step]
        health = TrainingHealth(alert_settings)
        _observe(health, history)
        inherited = list(health.alerts)
        _observe(health, rows)
        _carry_over(alerts, inherited)
        for alert in health.alerts[len(inherited) :]:
            alert.attempt = attempt
            alerts.append(alert)
        history += rows
    return alerts


def _observe(health: TrainingHealth, rows: list[Row]) -> None:
    for row in rows:
        health.observe(row.step, row.values, row.time_ns)


def _carry_over(earlier: list[Alert], inherited: list[Alert]) -> None:
    """An alert from before the checkpoint goes on in the new attempt. Any other ends with its own attempt."""
    continued = {(alert.name, alert.subject, alert.step): alert for alert in inherited}
    for alert in earlier:
        if (same := continued.get((alert.name, alert.subject, alert.step))) is not None:
            alert.firing, alert.resolved_step = same.firing, same.resolved_step
        else:
            alert.firing = False
