"""The short report that `check` prints."""

import math
import textwrap
from collections.abc import Iterator

from rlmonitor.importers.logs.model import TrainingLog
from rlmonitor.importers.logs.reading import keys_of
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.signals import SIGNALS, pick_keys
from rlmonitor.schema.wording import counted, figure, printable

_CHARTED = ("reward", "entropy", "kl", "grad_norm", "response_length", "truncation", "step_seconds")
_BARS = "▁▂▃▄▅▆▇█"
_CHART_WIDTH = 40
_TEXT_WIDTH = 100


def summarise(log: TrainingLog, alerts: list[Alert]) -> str:
    steps = list(log.series(log.reward_key))
    lines = [
        f"{log.files[-1]}: {log.format}, {counted(len(steps), 'step')} ({steps[0]} to {steps[-1]})",
        f"Reward key: {log.reward_key}",
        "",
        *_charts(log),
        "",
    ]
    restarted = any(alert.attempt > 1 or (not alert.firing and alert.resolved_step is None) for alert in alerts)
    for alert in alerts:
        lines += [*_describe(alert, restarted), ""]
    critical = sum(alert.severity == "critical" for alert in alerts)
    totals = f"{counted(critical, 'critical alert')}, {counted(len(alerts) - critical, 'warning')}."
    return "\n".join(map(printable, [*lines, totals if alerts else "No alerts."]))


def sparkline(values: list[float], width: int = _CHART_WIDTH) -> str:
    """A bar for the mean of each stretch, or `!` where it holds NaN or infinity."""
    count = min(width, len(values))
    stretches = [values[len(values) * index // count : len(values) * (index + 1) // count] for index in range(count)]
    means = [sum(value / (4 * len(stretch)) for value in stretch) for stretch in stretches]  # scaled not to overflow
    finite = [mean for mean in means if math.isfinite(mean)]
    low, high = min(finite, default=0), max(finite, default=0)
    span = math.inf if math.isclose(low, high) else high - low
    return "".join(_BARS[round((mean - low) / span * 7)] if math.isfinite(mean) else "!" for mean in means)


def _charts(log: TrainingLog) -> Iterator[str]:
    keys = pick_keys(keys_of(log.rows), log.reward_key)
    for name in _CHARTED:
        if name in keys:
            values = list(log.series(keys[name]).values())
            ends = f"{values[0]:.4g} to {values[-1]:.4g}"
            yield f"  {SIGNALS[name].title:<20} {sparkline(values):<{min(_CHART_WIDTH, len(log.rows))}}  {ends}"


def _describe(alert: Alert, restarted: bool) -> Iterator[str]:
    attempt = f" of attempt {alert.attempt}" if restarted else ""
    if alert.resolved_step is not None:
        outcome = f"resolved at step {alert.resolved_step}"
    else:
        outcome = "still firing" if alert.firing else "until the run started again"
    yield f"{alert.severity.upper()} {alert.name} at step {alert.step}{attempt}, {outcome}"
    details = [alert.summary]
    if alert.moved:
        moves = (f"{move.key} {figure(move.before)} to {figure(move.after)} (step {move.step})" for move in alert.moved)
        details.append(f"Moved, in order: {'; '.join(moves)}.")
    if alert.last_healthy_step is not None:
        details.append(f"Last healthy step: {alert.last_healthy_step}.")
    for detail in details:
        yield from textwrap.wrap(detail, _TEXT_WIDTH, initial_indent="  ", subsequent_indent="  ")
