"""A silenced alert still fires and shows, and is sent to nobody."""

import time

from msgspec import Struct

from rlmonitor.schema.alerts import Alert
from rlmonitor.store.office import Office


class Silence(Struct):
    run: str
    alert: str  # its name
    until_ns: int | None  # None is for good


class Silences:
    def __init__(self, office: Office) -> None:
        self._office = office
        with office.open() as database:
            self._all = {(row[0], row[1]): Silence(*row) for row in database.execute("SELECT * FROM silences")}

    def covers(self, alert: Alert) -> bool:
        silence = self._all.get((alert.run, alert.name))
        return silence is not None and _holds(silence)

    def of(self, run: str | None) -> list[Silence]:
        return [each for each in list(self._all.values()) if run in (None, each.run) and _holds(each)]

    def add(self, silence: Silence) -> None:
        with self._office.open() as database:
            database.execute(
                "INSERT OR REPLACE INTO silences VALUES (?, ?, ?)", (silence.run, silence.alert, silence.until_ns)
            )
            self._all[silence.run, silence.alert] = silence

    def lift(self, run: str, alert: str) -> bool:
        with self._office.open() as database:
            database.execute("DELETE FROM silences WHERE run = ? AND alert = ?", (run, alert))
            return self._all.pop((run, alert), None) is not None


def _holds(silence: Silence) -> bool:
    return silence.until_ns is None or silence.until_ns > time.time_ns()
