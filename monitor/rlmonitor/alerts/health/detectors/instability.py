"""KL, gradient norm, entropy and length leaving their ranges together, as they often do ahead of a collapse."""

from rlmonitor.alerts.health.changes import change_index
from rlmonitor.alerts.health.detector import Detector
from rlmonitor.alerts.health.shifts import Shift, find_shifts
from rlmonitor.alerts.health.state import RunState

_ROWS = 8
_HISTORY_ROWS = 16  # everything moves in a run's first steps
_CALM_ROWS = 24


class Instability(Detector):
    name = "instability"
    every = 4

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.shifts: list[Shift] = []  # those that fired

    def judge(self) -> None:
        run = self.run
        if self.alert:
            if all(_is_back(shift) for shift in self.shifts):
                self.resolve()
            return
        pace = run.signals.get("reward") or run.signals.get("grad_norm")
        if not pace or pace.count < _ROWS + _HISTORY_ROWS:
            return
        shifts = [shift for shift in find_shifts(run, pace.steps[-_ROWS]) if shift.strength >= 1]
        if shifts and self._is_unstable(shifts) and not run.failing:
            self.shifts = shifts
            onset_step = min(map(_onset_step, shifts))
            summary = f"Training is unstable since step {onset_step}: {', '.join(map(str, shifts))}."
            self.fire(summary, [shift.series for shift in shifts], onset_step)

    def _is_unstable(self, shifts: list[Shift]) -> bool:
        # Entropy that doubles is never part of learning. Truncation only follows length, and has its own warning.
        if any(shift.series.signal == "entropy" and shift.after > shift.before for shift in shifts):
            return True
        return sum(shift.series.signal != "truncation" for shift in shifts) >= self.run.settings.instability.signals


def _is_back(shift: Shift) -> bool:
    return (shift.series.median(_CALM_ROWS) - shift.before) / (shift.after - shift.before) < 1 / 3


def _onset_step(shift: Shift) -> int:
    recent = shift.series.values[-200:]
    return shift.series.steps[change_index(recent, shift.before, shift.after) - len(recent)]
