"""Signs that the policy itself is breaking down: a signal far outside the range that it had before."""

from math import log
from typing import NamedTuple

from rlmonitor.alerts.health.series import Series
from rlmonitor.alerts.health.state import RunState

_HISTORY_ROWS = 200
_FEWEST_ROWS = 5  # so that a burst of two or three rows is no shift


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
    _Sign("grad_norm", 4, 0, 0, 0.5),
    _Sign("truncation", 3, 0, 0.1, 0.5),
)


class Shift(NamedTuple):
    series: Series
    before: float
    after: float
    strength: float  # 1 at the sign's factor, 2 at its square
    weight: float

    @property
    def evidence(self) -> float:
        """Nothing at the root of the sign's factor, the sign's weight at the factor, and at most three times that."""
        return self.weight * min(2 * self.strength - 1, 3)


def find_shifts(run: RunState, since_step: int) -> list[Shift]:
    """Measures the gap between each signal's quartiles before a step and in the later half of the rows since."""
    shifts = []
    for sign in _SIGNS:
        if not (series := run.signals.get(sign.signal)):
            continue
        start = series.index(since_step)
        rows = len(series.values) - start
        if start < 2 or rows < 2:
            continue
        recent = sorted(series.values[-max(rows // 2, _FEWEST_ROWS) :])
        earlier = sorted(series.values[max(start - _HISTORY_ROWS, 0) : start : 1 + min(start // 32, 6)])
        quarter, after = len(earlier) // 4, recent[len(recent) // 2]
        low, high = earlier[quarter], max(earlier[-1 - quarter], sign.floor)
        if (level := recent[len(recent) // 4]) > high > 0:
            strength = log(level / high, sign.rise)
        elif sign.fall and (level := max(recent[-1 - len(recent) // 4], sign.floor)) < low:
            strength = log(low / level, sign.fall)
        else:
            continue
        if strength > 0.5:
            shifts.append(Shift(series, earlier[len(earlier) // 2], after, strength, sign.weight))
    return shifts
