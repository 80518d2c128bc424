"""The alerts of one run: each fires once, and resolves once."""

import secrets
import time
from collections.abc import Iterable

from msgspec.structs import replace

from rlmonitor.schema.alerts import Alert


class Ledger:
    def __init__(self, run: str, stored: Iterable[Alert]) -> None:
        self._run = run
        self._firing = {alert.id: alert for alert in stored if alert.firing}
        self.changed: dict[str, Alert] = {}  # fired or resolved, and not yet saved

    def firing(self, source: str | None = None, attempt: int | None = None) -> list[Alert]:
        alerts = list(self._firing.values())
        return [each for each in alerts if source in (None, each.source) and attempt in (None, each.attempt)]

    def fire(self, alert: Alert, source: str, attempt: int, *, notify: bool) -> Alert:
        """Enters a copy, which it returns."""
        entry = replace(
            alert,
            id=secrets.token_hex(6),
            run=self._run,
            source=source,
            attempt=attempt,
            fired_ns=time.time_ns(),
            notify=notify,
            firing=True,
            resolved_step=None,
        )
        self._firing[entry.id] = self.changed[entry.id] = entry
        return entry

    def resolve(self, entry: Alert, step: int | None, ending: str = "recovered") -> None:
        entry.resolve(step)
        entry.resolved_ns, entry.ending = time.time_ns(), ending
        self._firing.pop(entry.id, None)
        self.changed[entry.id] = entry

    def reconcile(self, present: Iterable[Alert], source: str, attempt: int, step: int | None, *, notify: bool) -> None:
        """Makes `present` the alerts of a source that are firing."""
        wanted = {identity(alert): alert for alert in present}
        troubled = {(alert.name, alert.subject) for alert in wanted.values()}
        for entry in self.firing(source, attempt):
            if wanted.pop(identity(entry), None) is None:
                self.resolve(entry, step, "escalated" if (entry.name, entry.subject) in troubled else "recovered")
        for alert in wanted.values():
            self.fire(alert, source, attempt, notify=notify)


def identity(alert: Alert) -> tuple[str, str, str]:
    return alert.name, alert.subject, alert.severity
