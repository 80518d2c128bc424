"""Feeds an attempt's steps to the training-health detectors, and enters what they find in the ledger."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from rlmonitor.alerts.health import TrainingHealth
from rlmonitor.alerts.ledger import Ledger, identity
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.records import Steps
from rlmonitor.schema.runs import Attempt
from rlmonitor.settings.alerts import AlertSettings
from rlmonitor.store.series import SeriesReader

SOURCE = "training"


class TrainingJudge:
    def __init__(self, settings: AlertSettings, attempt: Attempt, ledger: Ledger) -> None:
        self._health, self._attempt, self._ledger = TrainingHealth(settings), attempt, ledger
        self._wanted: dict[tuple[str, ...], tuple[list[str], list[int]]] = {}

    def rebuild(self, reader: SeriesReader, judged_step: int | None, *, notify: bool) -> None:
        """Replays the stored series. What fired up to `judged_step` is in the ledger already."""
        keys = [key for key in reader.keys() if self._health.wants(key)]  # noqa: SIM118
        for table in reader.tables(keys, first_values=True):
            rows = zip(
                table.steps.tolist(), table.times_ns.tolist(), table.values.tolist(), table.logged.tolist(), strict=True
            )
            for step, time_ns, values, logged in rows:
                self._health.observe(step, dict(compress(zip(keys, values, strict=True), logged)), time_ns)
        new_from = (self._attempt.first_step or 0) if judged_step is None else judged_step + 1
        paged = {(each.name, each.subject, each.step) for each in self._health.alerts if each.severity == "critical"}
        for alert in self._health.alerts:
            if not alert.firing and (alert.step or 0) >= new_from:
                entry = self._ledger.fire(alert, SOURCE, self._attempt.attempt, notify=notify)
                escalated = alert.severity == "warning" and (alert.name, alert.subject, alert.resolved_step) in paged
                self._ledger.resolve(entry, alert.resolved_step, "escalated" if escalated else "recovered")
        for entry in self._ledger.firing(SOURCE, self._attempt.attempt):
            if entry.name == "memory_exhaustion" and entry.keys[0].startswith("hardware/"):
                self._health.keep_firing(replace(entry))  # readings are not among the series that were replayed
        firing = [alert for alert in self._health.alerts if alert.firing]
        self._ledger.reconcile(firing, SOURCE, self._attempt.attempt, self._attempt.step, notify=notify)

    def feed(self, block: Steps, readings: Mapping[str, float], *, notify: bool) -> None:
        """`readings` are judged along with each step."""
        keys, columns = self._wanted_of(tuple(block.keys))
        if not keys:
            return
        rows = np.frombuffer(block.values, "<f8").reshape(len(block.steps), -1)[:, columns].tolist()
        for step, time_ns, values in zip(block.steps, block.times_ns, rows, strict=True):
            row = dict(zip(keys, values, strict=False))
            row.update(readings)
            if changes := self._health.observe(step, row, time_ns):
                self._enter(changes, notify)
        self._health.alerts.clear()  # the ledger has them

    def _enter(self, changes: Sequence[Alert], notify: bool) -> None:
        escalated = {(alert.name, alert.subject) for alert in changes if alert.firing}
        for alert in changes:
            if alert.firing:
                self._ledger.fire(alert, SOURCE, self._attempt.attempt, notify=notify)
                continue
            for entry in self._ledger.firing(SOURCE, self._attempt.attempt):
                if identity(entry) == identity(alert):
                    ending = "escalated" if (alert.name, alert.subject) in escalated else "recovered"
                    self._ledger.resolve(entry, alert.resolved_step, ending)

    def _wanted_of(self, keys: tuple[str, ...]) -> tuple[list[str], list[int]]:
        if keys not in self._wanted:
            if len(self._wanted) >= 64:
                self._wanted.clear()
            columns = [column for column, key in enumerate(keys) if self._health.wants(key)]
            self._wanted[keys] = [keys[column] for column in columns], columns
        return self._wanted[keys]
