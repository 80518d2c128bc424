"""KL, gradient norm, entropy and length leaving their ranges together, as they often do ahead of a collapse."""

from rlmonitor.alerts.health.changes import change_index
from rlmonitor.alerts.health.detector import Detector
from rlmonitor.alerts.health.moves import describe
from rlmonitor.alerts.health.shifts import Shift, find_shifts
from rlmonitor.alerts.health.state import RunState

_ROWS = 8
_SLOW_ROWS = 64  # for a climb too gradual to stand out against the rows just before it
_HISTORY_ROWS = 16  # everything moves in a run's first steps
_CALM_ROWS = 24


class Instability(Detector):
    name = "instability"
    every = 4

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self.shifts: list[Shift] = []  # those that fired
        self.checks = 0

    def judge(self) -> None:
        run = self.run
        if self.alert:
            if all(_is_back(shift, self.alert.step or 0) for shift in self.shifts):
                self.resolve()
            return
        pace = run.signals.get("reward") or run.signals.get("grad_norm")
        if not pace or pace.count < _ROWS + _HISTORY_ROWS:
            return
        self.checks += 1
        if self.checks % 4 or pace.count < _SLOW_ROWS + 2 * _HISTORY_ROWS:
            shifts = find_shifts(run, pace.steps[-_ROWS])
        else:  # Slowly, healthy runs lose entropy and change their length.
            shifts = find_shifts(run, pace.steps[-_SLOW_ROWS])
            shifts = [s for s in shifts if s.after > s.before and s.series.signal != "response_length"]
        shifts = [shift for shift in shifts if shift.strength >= 1]
        if shifts and self._is_unstable(shifts) and not run.failing:
            self.shifts = shifts
            onset_step = min(map(_onset_step, shifts))
            changes = ", ".join(describe(shift.series.signal, shift.before, shift.after) for shift in shifts)
            summary = f"Training has been unstable since step {onset_step}: {changes}."
            shifted = [shift.series for shift in shifts]
            self.fire(summary, shifted, onset_step, shifted=shifted)

    def _is_unstable(self, shifts: list[Shift]) -> bool:
        # Entropy that doubles is never part of learning. Truncation only follows length, and has its own warning.
        if any(shift.series.signal == "entropy" and shift.after > shift.before for shift in shifts):
            return True
        return sum(shift.series.signal != "truncation" for shift in shifts) >= self.run.settings.instability.signals


def _is_back(shift: Shift, fired_step: int) -> bool:
    if len(shift.series.values) - shift.series.index(fired_step) < _CALM_ROWS // 2:
        return False
    return (shift.series.median(_CALM_ROWS) - shift.before) / (shift.after - shift.before) < 1 / 3


def _onset_step(shift: Shift) -> int:
    recent = shift.series.values[-200:]
    return shift.series.steps[change_index(recent, shift.before, shift.after) - len(recent)]
