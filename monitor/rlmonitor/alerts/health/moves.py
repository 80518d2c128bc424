"""Finds the signals that moved around an alert's onset, and the order in which they moved."""

from collections.abc import Collection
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


def describe(signal: str, before: float, after: float) -> str:
    name = "KL" if signal == "kl" else signal.replace("grad_", "gradient_").replace("_", " ")
    old, new = (f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}" for value in (before, after))
    return f"{name} {'rose' if after > before else 'fell'} from {old} to {new}"


def find_moves(run: RunState, onset_step: int, shifted: Collection[Series]) -> list[SignalMove]:
    """A series among `shifted` has been tested already, and needs only to have changed."""
    moves = [
        move
        for name, series in run.signals.items()
        if SIGNALS[name].group in _GROUPS
        and name not in _SKIPPED
        and (move := _find_move(series, onset_step, series in shifted))
    ]
    return sorted(moves, key=lambda move: move.step)


def _find_move(series: Series, onset_step: int, tested: bool) -> SignalMove | None:
    onset = series.index(onset_step)
    rows = len(series.values) - onset
    # The usual level is a median over a longer stretch, so that a signal may have started before the onset.
    start = max(onset - max(3 * rows, 100 if tested else 30), 0)
    earlier, recent = slice(onset - start), slice(-min(rows, max(rows // 2, 3)), None)
    if not rows or onset - start < 2:
        return None
    values, signal = series.values[start:], SIGNALS[series.signal]
    before, after = median(values[earlier]), median(values[recent])
    is_fraction = signal.unit == "fraction"
    if abs(after - before) <= (_SMALLEST_FRACTION if is_fraction else 0.2 * abs(before)):
        return None
    if signal.group != "reward" and not is_fraction and (floor := min(before, after) / 10) > 0:  # moves by factors
        values = [log(max(value, floor)) for value in values]
    old, new = median(values[earlier]), median(values[recent])
    if not tested and abs(new - old) <= spread(values[earlier]) * (2 + 3 / sqrt(len(values[recent]))):
        return None
    step = series.steps[start + change_index(values, old, new)]
    return SignalMove(signal=series.signal, key=series.key, step=step, before=before, after=after)
