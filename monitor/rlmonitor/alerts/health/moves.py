"""Finds the signals that moved around an alert's onset, and the order in which they moved."""

from math import log, sqrt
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
    earlier, recent = slice(onset - start), slice(-min(rows, max(rows // 2, 3)), None)
    if not rows or onset - start < 2:
        return None
    values, signal = series.values[start:], SIGNALS[series.signal]
    before, after = median(values[earlier]), median(values[recent])
    is_fraction = signal.unit == "fraction"
    if abs(after - before) <= (_SMALLEST_FRACTION if is_fraction else 0.2 * abs(before)):
        return None
    if signal.group != "reward" and not is_fraction and before > 0 and after > 0:  # these move by factors
        values = [log(max(value, min(before, after) / 10)) for value in values]
    old, new = median(values[earlier]), median(values[recent])
    if abs(new - old) <= spread(values[earlier]) * (2 + 3 / sqrt(len(values[recent]))):
        return None
    step = series.steps[start + change_index(values, old, new)]
    return SignalMove(signal=series.signal, key=series.key, step=step, before=before, after=after)
