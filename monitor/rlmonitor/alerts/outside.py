"""Alerts from Prometheus's rules, as Alertmanager's webhook brings them."""

from typing import Literal

from msgspec import Struct

from rlmonitor.alerts.ledger import Ledger, identity
from rlmonitor.schema import limits
from rlmonitor.schema.alerts import Alert

SOURCE = "prometheus"


class OutsideAlert(Struct):
    status: Literal["firing", "resolved"]
    labels: dict[str, str]
    annotations: dict[str, str] = {}

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "unnamed")[: limits.NAME_CHARS]


class Webhook(Struct):
    alerts: list[OutsideAlert]


def enter(outside: OutsideAlert, ledger: Ledger, attempt: int, step: int | None, *, notify: bool) -> None:
    """Alertmanager repeats itself, which changes nothing."""
    labels = {name: value for name, value in sorted(outside.labels.items()) if name not in ("alertname", "severity")}
    alert = Alert(
        name=outside.name,
        severity="critical" if outside.labels.get("severity") == "critical" else "warning",
        subject=", ".join(f"{name}={value}" for name, value in labels.items())[: limits.TEXT_CHARS],
        step=step,
        summary=(outside.annotations.get("summary") or f"{outside.name} is firing.")[: limits.TEXT_CHARS],
        details={"labels": labels},
    )
    known = [each for each in ledger.firing(SOURCE) if identity(each) == identity(alert)]
    if outside.status == "firing" and not known:
        ledger.fire(alert, SOURCE, attempt, notify=notify)
    elif outside.status == "resolved":
        for entry in known:
            ledger.resolve(entry, step)
