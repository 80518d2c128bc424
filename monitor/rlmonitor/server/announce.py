"""Alerts in the terminal of `up`, and in the trainer's own log."""

import logging

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.wire import Downlink
from rlmonitor.schema.wording import printable
from rlmonitor.server.watchers import Watchers

log = logging.getLogger("rlmonitor")


def show_in_terminal(alert: Alert) -> None:
    level = logging.INFO if not alert.firing else logging.CRITICAL if alert.severity == "critical" else logging.WARNING
    log.log(level, "%s", _line(alert))


def tell_trainer(watchers: Watchers, alert: Alert) -> None:
    if alert.ending in ("", "recovered"):
        watchers.send(alert.run, Downlink(message=_line(alert)))


def _line(alert: Alert) -> str:
    state = alert.severity.upper() if alert.firing else f"OVER ({alert.ending})"
    return printable(f"{state} {alert.name} in {alert.run or 'rlmonitor'}: {alert.summary}")
