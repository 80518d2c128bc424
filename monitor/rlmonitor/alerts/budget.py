"""Holds a run to its disk budgets, and warns before one is reached."""

import math
from sqlite3 import Connection

from rlmonitor.alerts.ledger import Ledger
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.limits import GIB
from rlmonitor.schema.runs import Attempt
from rlmonitor.settings.store import StoreSettings
from rlmonitor.store.attempts import count_dropped
from rlmonitor.store.bulk import BULKS, used_bytes

SOURCE = "budget"
_WARN_SHARE, _SHED_TO_SHARE, _MEASURE_SHARE = 0.8, 0.95, 0.02


class Budget:
    def __init__(self, settings: StoreSettings) -> None:
        self._limits = {bulk: getattr(settings, f"{bulk.name}_gib") * GIB for bulk in BULKS}
        self._measure_at = 0.0  # the size of the file at which a budget could next be in question

    def enforce(self, database: Connection, attempt: Attempt, ledger: Ledger, *, notify: bool) -> bool:
        """Whether it has looked, and so may have counted drops in `attempt`."""
        if used_bytes(database) < self._measure_at:
            return False
        alerts, room = [], math.inf
        for bulk, limit in self._limits.items():
            size = bulk.size(database)
            if size > limit:
                count_dropped(attempt, f"{bulk.name}_budget", bulk.shed(database, size - _SHED_TO_SHARE * limit))
            if size >= _WARN_SHARE * limit:
                summary = (
                    f"The run's {bulk.name} take {min(size / limit, 1):.0%} of their budget of {limit / GIB:.3g} GiB. "
                    f"Past it the oldest are dropped: raise store.{bulk.name}_gib to keep them."
                )
                alerts.append(
                    Alert(
                        name="storage_budget", severity="warning", subject=bulk.name, step=attempt.step, summary=summary
                    )
                )
            room = min(room, max(_WARN_SHARE * limit - size, _MEASURE_SHARE * limit))
        self._measure_at = used_bytes(database) + room
        ledger.reconcile(alerts, SOURCE, attempt.attempt, attempt.step, notify=notify)
        return True
