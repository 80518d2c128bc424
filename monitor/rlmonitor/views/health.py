"""One sentence on whether a run is healthy, and if not, why."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.runs import RunSummary


class Health(Struct):
    level: Literal["good", "warning", "critical", "unknown"]
    verdict: str
    sentence: str
    alert: str | None = None  # the id of the alert that the sentence comes from


def judge(summary: RunSummary, attempt: int, alerts: Sequence[Alert]) -> Health:
    # An alert that stopped firing only because the run ended still describes how it ended.
    standing = [each for each in alerts if each.firing or (each.ending == "run ended" and each.attempt == attempt)]
    where = "before its first step" if summary.step is None else f"at step {summary.step:,}"
    if standing:
        worst = min(standing, key=lambda alert: (alert.severity != "critical", not alert.firing))
        others = len(standing) - 1
        more = f" {others} more {'alert needs' if others == 1 else 'alerts need'} a look." if others else ""
        return Health(worst.severity, _verdict(summary, worst), worst.summary + more, worst.id)
    if summary.state in ("failed", "lost"):
        what = "failed" if summary.state == "failed" else "was lost"
        why = summary.reason.rstrip(".") or f"exit code {summary.exit_code}"
        return Health("critical", summary.state.capitalize(), f"The run {what} {where}: {why}.")
    if summary.state == "running" and summary.step is None:
        return Health("unknown", "Starting", "The run has started, and has not logged a step yet.")
    past = f" {len(alerts)} earlier {'alert is' if len(alerts) == 1 else 'alerts are'} over." if alerts else ""
    doing = f"The run {'is' if summary.state == 'running' else 'finished'} {where}"
    if summary.reward_key is None:
        unwatched = "None of its keys is known as the reward, so learning is not judged: set alerts.reward_key."
        return Health("unknown", "No alerts", f"{doing}. {unwatched}{past}")
    return Health("good", "Healthy", f"{doing}, and no alert is firing.{past}")


def judge_log(summary: RunSummary, alerts: Sequence[Alert]) -> Health:
    """A log does not say whether its run has ended. As for `check`'s exit code, any critical alert counts."""
    critical = [alert for alert in alerts if alert.severity == "critical"]
    if worst := min(critical or alerts, key=lambda alert: not alert.firing, default=None):
        verdict = "In trouble" if critical else "Needs a look"
        return Health(
            worst.severity, verdict if worst.firing else "Recovered", f"At step {worst.step:,}: {worst.summary}"
        )
    return Health("good", "Healthy", f"No alert fired up to step {summary.step:,}.")


def _verdict(summary: RunSummary, worst: Alert) -> str:
    if summary.state in ("failed", "lost"):
        return summary.state.capitalize()
    if summary.state == "finished":
        return "Ended in trouble" if worst.severity == "critical" else "Ended with a warning"
    return "In trouble" if worst.severity == "critical" else "Needs a look"
