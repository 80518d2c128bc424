"""Finds the signals that moved around an alert's onset, and the order in which they moved."""

from collections.abc import Collection
from math import log, sqrt
from statistics import median

from rlmonitor.alerts.health.changes import change_index, spread
from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.alerts.health.trends import climb_start, slope
from rlmonitor.schema.alerts import SignalMove
from rlmonitor.schema.signals import SIGNALS
from rlmonitor.schema.wording import figure

_GROUPS = ("reward", "policy", "length", "mismatch")
_SKIPPED = ("loss", "update_kl", "lowest_reward")  # noise about zero, or an echo of the reward
_SMALLEST_FRACTION = 0.05
_CLIMBERS = ("grad_norm", "entropy", "sampler_gap")  # learning does not make these climb
_CLIMB_ROWS = 400
_USUAL_ROWS = 30


def describe(signal: str, before: float, after: float) -> str:
    name = "KL" if signal == "kl" else signal.replace("grad_", "gradient_").replace("_", " ")
    return f"{name} {'rose' if after > before else 'fell'} from {figure(before)} to {figure(after)}"


def find_moves(run: RunState, onset_step: int, shifted: Collection[Series]) -> list[SignalMove]:
    """A series among `shifted` has been tested already, and needs only to have changed."""
    # Entropy often creeps up under a healthy reward, so its climb counts only once it has been warned of.
    climbers = [name for name in _CLIMBERS if name != "entropy" or ("instability", "") in run.firing]
    climbs = {name: move for name in climbers if (move := _find_climb(run.signals.get(name), onset_step))}
    if climbs and (move := _find_climb(run.signals.get("kl"), onset_step)):  # alone, KL climbs in any run
        climbs["kl"] = move
    moves = [
        move
        for name, series in run.signals.items()
        if SIGNALS[name].group in _GROUPS
        and name not in _SKIPPED
        and (move := climbs.get(name) or _find_move(series, onset_step, series in shifted))
    ]
    return sorted(moves, key=lambda move: move.step)


def _find_climb(series: Series | None, onset_step: int) -> SignalMove | None:
    """A long climb that leads up to the onset."""
    if series is None:
        return None
    onset = series.index(onset_step)
    start = max(onset - _CLIMB_ROWS, 0)
    if (knee := climb_start(series.values[start:onset])) is None:
        return None
    knee += start
    before, after = median(series.values[max(knee - _USUAL_ROWS, 0) : knee]), series.median(5)
    if after <= before:
        return None
    return SignalMove(signal=series.signal, key=series.key, step=series.steps[knee], before=before, after=after)


def _find_move(series: Series, onset_step: int, tested: bool) -> SignalMove | None:
    onset = series.index(onset_step)
    rows = len(series.values) - onset
    # The usual level is a median over a longer stretch, so that a signal may have started before the onset.
    start = max(onset - max(3 * rows, 100 if tested else _USUAL_ROWS), 0)
    if not rows or onset - start < 2 or not (move := _compare(series, start, onset, tested)):
        return None
    if move.after > move.before and series.signal in _CLIMBERS:
        return move
    change = min(series.index(move.step), onset)
    trend = slope(series.values[max(change - max(_USUAL_ROWS, 2 * (onset - change)), 0) : change])
    if trend * (move.after - move.before) <= 0:
        return move
    # It was on its way already while the run was healthy. Only a break from that trend is a move.
    return _compare(series, max(onset - _USUAL_ROWS, 0), onset, tested=False, trend=trend)


def _compare(series: Series, start: int, onset: int, tested: bool, trend: float = 0) -> SignalMove | None:
    """The latest rows against those from `start` to `onset`, beyond what `trend` adds with each row."""
    rows, signal = len(series.values) - onset, SIGNALS[series.signal]
    earlier, recent = slice(onset - start), slice(-min(rows, max(rows // 2, 3)), None)
    values = [value - trend * row for row, value in enumerate(series.values[start:], start - onset)]
    before, after = median(values[earlier]), median(values[recent])
    is_fraction = signal.unit == "fraction"
    if (
        abs(after - before) <= (_SMALLEST_FRACTION if is_fraction else 0.2 * abs(before))
        or trend * (after - before) < 0
    ):
        return None
    if signal.group != "reward" and not is_fraction and (floor := min(before, after) / 10) > 0:  # moves by factors
        values = [log(max(value, floor)) for value in values]
    old, new = median(values[earlier]), median(values[recent])
    if not tested and abs(new - old) <= spread(values[earlier]) * (2 + 3 / sqrt(len(values[recent]))):
        return None
    step = series.steps[start + change_index(values, old, new)]
    return SignalMove(
        signal=series.signal, key=series.key, step=step, before=before, after=median(series.values[recent])
    )
