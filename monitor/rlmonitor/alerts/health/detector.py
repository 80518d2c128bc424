"""What a detector is, and what it can see of its run."""

from typing import Any, ClassVar

from rlmonitor.alerts.health.series import Series
from rlmonitor.schema.alerts import Alert, Severity
from rlmonitor.settings.health import HealthSettings


class RunState:
    """What the detectors of one run share."""

    def __init__(self, settings: HealthSettings) -> None:
        self.settings = settings
        self.signals: dict[str, Series] = {}  # the best series of each signal, by the signal's name
        self.series: dict[str, Series] = {}  # by key
        self.firing: dict[tuple[str, str], Alert] = {}  # by name and subject
        self.alerts: list[Alert] = []
        self.changed: list[Alert] = []  # on this row
        self.step = 0
        self.time_ns = 0


class Detector:
    """Judges one series. The engine makes one for each series that carries one of `signals`."""

    name: ClassVar[str]  # of its alert, its settings and its runbook
    signals: ClassVar[tuple[str, ...]]  # names of signals or families in the catalogue
    every: ClassVar[int] = 1  # finite rows between calls of `judge`; 0 for a call on each non-finite row

    def __init__(self, series: Series, run: RunState) -> None:
        self.series = series
        self.run = run
        self.alert: Alert | None = None  # while it fires

    def judge(self) -> None:
        raise NotImplementedError

    def fire(self, summary: str, *, severity: Severity = "warning", **details: Any) -> None:
        self.alert = Alert(
            name=self.name, severity=severity, step=self.run.step, summary=summary, keys=[self.series.key]
        )
        self.run.alerts.append(self.alert)
        self.run.changed.append(self.alert)

    def resolve(self) -> None:
        if self.alert:
            self.alert.resolve(self.run.step)
            self.run.changed.append(self.alert)
            self.alert = None
