"""Alerts in the terminal of `up`, and in the trainer's own log."""

import logging

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.wire import Downlink
from rlmonitor.server.watchers import Watchers

log = logging.getLogger("rlmonitor")


def show_in_terminal(alert: Alert) -> None:
    level = logging.INFO if not alert.firing else logging.CRITICAL if alert.severity == "critical" else logging.WARNING
    log.log(level, "%s", alert.line())


def tell_trainer(watchers: Watchers, alert: Alert) -> None:
    if alert.ending in ("", "recovered"):
        watchers.send(alert.run, Downlink(message=alert.line()))
