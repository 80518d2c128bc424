"""What a detector is. To add one, put a subclass in `detectors/`, a field in its settings, and a runbook."""

from collections.abc import Sequence
from typing import ClassVar

from rlmonitor.alerts.health.moves import find_moves
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.schema.alerts import Alert, Severity


class Detector:
    """Judges a whole run, and holds at most one firing alert."""

    name: str  # of its alert, its settings and its runbook
    every: ClassVar[int] = 1  # new steps between calls of `judge`; 0 for a call on each row of a step
    subject = ""

    def __init__(self, run: RunState) -> None:
        self.run = run
        self.alert: Alert | None = None

    def judge(self) -> None:
        raise NotImplementedError

    def fire(
        self,
        summary: str,
        evidence: Sequence[Series],
        onset_step: int,
        severity: Severity = "warning",
        shifted: Sequence[Series] = (),
        **details: float | str | None,
    ) -> None:
        """`evidence` starts with the series that tripped. Those in `shifted` are known to have moved."""
        run = self.run
        if (self.name, self.subject) in run.firing:
            return
        moved = [move for move in find_moves(run, onset_step, shifted) if move.key != evidence[0].key]
        keys = [series.key for series in evidence] + [move.key for move in moved]
        self.alert = run.firing[self.name, self.subject] = Alert(
            name=self.name,
            subject=self.subject,
            severity=severity,
            step=run.step,
            summary=summary,
            onset_step=onset_step,
            last_healthy_step=run.last_step_before(min([onset_step, *(move.step for move in moved)]), evidence[0]),
            keys=[key for key in dict.fromkeys(keys) if key],
            moved=moved,
            details=details,
        )
        run.alerts.append(self.alert)
        run.changed.append(self.alert)

    def resolve(self) -> None:
        if self.alert:
            self.alert.resolve(self.run.step)
            self.run.changed.append(self.run.firing.pop((self.name, self.subject)))
            self.alert = None


class SeriesDetector(Detector):
    """Judges one series, after every `every` finite rows. Each series that carries one of `signals` gets its own."""

    signals: ClassVar[tuple[str, ...]]  # names of signals or families in the catalogue

    def __init__(self, run: RunState, series: Series) -> None:
        super().__init__(run)
        self.series = series
