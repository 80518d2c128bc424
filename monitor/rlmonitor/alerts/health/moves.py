"""Finds the signals that moved around an alert's onset, and the order in which they moved."""

from math import sqrt
from statistics import median

from rlmonitor.alerts.health.changes import change_index, spread
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.schema.alerts import SignalMove
from rlmonitor.schema.signals import SIGNALS

_GROUPS = ("reward", "policy", "length", "mismatch")
_SKIPPED = ("loss", "update_kl", "lowest_reward")  # noise about zero, or an echo of the reward
_SMALLEST_FRACTION = 0.05


def find_moves(run: RunState, onset_step: int) -> list[SignalMove]:
    moves = [
        move
        for name, series in run.signals.items()
        if SIGNALS[name].group in _GROUPS and name not in _SKIPPED and (move := _find_move(series, onset_step))
    ]
    return sorted(moves, key=lambda move: move.step)


def _find_move(series: Series, onset_step: int) -> SignalMove | None:
    onset = series.index(onset_step)
    rows = len(series.values) - onset
    # The usual level is a median over a longer stretch, so that a signal may have started before the onset.
    start = max(onset - max(3 * rows, 30), 0)
    earlier, recent = series.values[start:onset], series.values[-max(rows // 2, 3) :]
    if not rows or len(earlier) < 2:
        return None
    before, after = median(earlier), median(recent)
    smallest = _SMALLEST_FRACTION if SIGNALS[series.signal].unit == "fraction" else 0.2 * abs(before)
    if abs(after - before) <= max(smallest, spread(earlier) * (2 + 4 / sqrt(len(recent)))):
        return None
    step = series.steps[start + change_index(series.values[start:], before, after)]
    return SignalMove(signal=series.signal, key=series.key, step=step, before=before, after=after)
