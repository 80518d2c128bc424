"""Signs that the policy itself is breaking down: a signal far outside the range that it had before."""

from math import log
from typing import NamedTuple

from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState
from rlmonitor.schema.signals import SIGNALS

_HISTORY_ROWS = 200


class _Sign(NamedTuple):
    signal: str
    rise: float  # times the upper quartile of earlier rows
    fall: float  # the lower quartile, divided by this; 0 if a fall means nothing
    floor: float  # a lower level than this counts as this
    weight: float


# Healthy runs lose most of their entropy, and their KL grows from nothing and spikes with the gradient norm.
_SIGNS = (
    _Sign("entropy", 2, 5, 0.02, 1),
    _Sign("response_length", 2, 2, 1, 1),
    _Sign("kl", 4, 0, 0.1, 0.5),
    _Sign("grad_norm", 4, 0, 1e-9, 0.5),
    _Sign("truncation", 3, 0, 0.1, 0.5),
)


class Shift(NamedTuple):
    series: Series
    before: float
    after: float
    evidence: float  # the sign's weight, and up to twice that for a shift far past its factor

    def __str__(self) -> str:
        verb = "rose" if self.after > self.before else "fell"
        title = SIGNALS[self.series.signal].title
        name = title if title.startswith("KL") else title.lower()
        return f"{name} {verb} from {_figure(self.before)} to {_figure(self.after)}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def find_shifts(run: RunState, since_step: int) -> list[Shift]:
    """Compares each signal's median since a step with its quartiles before."""
    shifts = []
    for sign in _SIGNS:
        if not (series := run.signals.get(sign.signal)):
            continue
        start = series.index(since_step)
        recent = sorted(series.values[start:])
        if start < 2 or len(recent) < 2:
            continue
        earlier = sorted(series.values[max(start - _HISTORY_ROWS, 0) : start : 1 + min(start // 32, 6)])
        quarter, after = len(earlier) // 4, recent[(len(recent) - 1) // 2]
        low, high = earlier[quarter], earlier[-1 - quarter]
        if high > 0 and after >= sign.rise * max(high, sign.floor):
            strength = log(after / max(high, sign.floor), sign.rise)
        elif sign.fall and low >= sign.fall * max(after := recent[len(recent) // 2], sign.floor):
            strength = log(low / max(after, sign.floor), sign.fall)
        else:
            continue
        shifts.append(Shift(series, earlier[len(earlier) // 2], after, sign.weight * min(strength, 2)))
    return shifts
