"""What happens to alerts beyond their runs: silences, delivery, and those that Prometheus raises."""

from collections.abc import Callable

from rlmonitor.alerts import outside
from rlmonitor.alerts.delivery.notifier import Notifier
from rlmonitor.alerts.ledger import Ledger
from rlmonitor.alerts.silences import Silences
from rlmonitor.schema.alerts import Alert
from rlmonitor.settings.address import public_url
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store.alerts import read_alerts, write_alert
from rlmonitor.store.office import Office


class AlertDesk:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._office, self._notify = Office(home.office), settings.alerts.notify
        self.silences = Silences(self._office)
        self.notifier = Notifier(settings.notify, self._office, self.silences, public_url(settings))
        self.listeners: list[Callable[[Alert], None]] = [self.notifier.tell]  # told of each that fires or resolves

    def tell(self, alert: Alert) -> None:
        for listener in self.listeners:
            listener(alert)

    def general_alerts(self) -> list[Alert]:
        """Those that belong to no run."""
        with self._office.open() as database:
            return read_alerts(database)

    def enter_general(self, arrived: outside.OutsideAlert) -> None:
        with self._office.open() as database:
            ledger = Ledger("", read_alerts(database))
            outside.enter(arrived, ledger, 0, None, notify=self._notify)
            for alert in ledger.changed.values():
                write_alert(database, alert, announced=False)
        self.announce_general()

    def announce_general(self) -> None:
        with self._office.open() as database:
            for alert in read_alerts(database, only_unannounced=True):
                self.tell(alert)
                write_alert(database, alert, announced=True)
