"""What is said about an alert."""

from typing import Literal
from urllib.parse import urlencode

from msgspec import Struct

from rlmonitor.schema.alerts import Alert

_STACK_FRAMES = 4


class Message(Struct, kw_only=True):
    """Also the body of a webhook."""

    id: str  # the same for a repeat of this message
    status: Literal["firing", "resolved"]
    run: str
    name: str
    severity: str
    summary: str
    title: str
    text: str
    url: str
    alert: Alert


def compose(alert: Alert, status: Literal["firing", "resolved"], server_url: str) -> Message:
    url = f"{server_url}/alert?{urlencode({'run': alert.run, 'id': alert.id})}" if alert.run else f"{server_url}/"
    lines = [alert.summary]
    if status == "firing":
        lines += _evidence(alert)
    elif alert.resolved_step is not None:
        lines.append(f"It ended at step {alert.resolved_step}.")
    lines.append(url)
    if status == "firing":
        lines.append(f"What to do: {server_url if alert.runbook.startswith('/') else ''}{alert.runbook}")
    return Message(
        id=f"{alert.id}-{status}",
        status=status,
        run=alert.run,
        name=alert.name,
        severity=alert.severity,
        summary=alert.summary,
        title=alert.headline(firing=status == "firing"),
        text="\n".join(lines),
        url=url,
        alert=alert,
    )


def _evidence(alert: Alert) -> list[str]:
    lines = []
    if alert.last_healthy_step is not None:
        lines.append(f"Last healthy step: {alert.last_healthy_step}.")
    if alert.moved:
        moves = (f"{each.key} {each.before:.3g} to {each.after:.3g} (step {each.step})" for each in alert.moved)
        lines.append(f"Moved with it, in order: {', '.join(moves)}.")
    for group in alert.details.get("stacks", [])[:1]:
        if group["culprit"]:
            lines += [f"  {frame}" for frame in group["stack"][-_STACK_FRAMES:]]
    return lines
