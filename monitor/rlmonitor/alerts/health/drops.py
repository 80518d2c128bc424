"""Measures how far a series has fallen below the best level that it has held, at every time scale."""

from collections import deque
from math import inf, log, sqrt
from typing import NamedTuple

from rlmonitor.alerts.health.changes import row_noise

_SIZES = (3, 6, 12, 24, 48, 96, 192, 384)  # the last serves only as a baseline
_NOISE_ROWS = 64  # that an estimate of noise remembers
_TRUSTED_BLOCKS = 7  # of one size, before the noise at that scale is known
_FIRST_ROWS = 8  # the fewest that give an estimate of noise
_SPIKE = 30  # standard deviations


class Drop(NamedTuple):
    rows: int
    before: float
    after: float
    score: float  # standard errors below the level that the series has provably held


class _Past(NamedTuple):
    """What was known at some row."""

    variance: float
    bests: tuple[float, ...]


class _Scale:
    """Stretches of one size. A stretch's level leaves out its most extreme row, so no lone row can set it."""

    __slots__ = ("blocks", "size", "stride", "variance", "worst")

    def __init__(self, size: int) -> None:
        self.size = size
        self.stride = max(size // 6, 1)
        self.worst = inf
        self.blocks = (0.0, 0.0)  # means of the last two whole stretches
        self.variance = 0.0  # of a row, as the wobble of whole stretches implies it

    def add_block(self, mean: float, count: int) -> None:
        older, old = self.blocks
        self.blocks = old, mean
        if count > 2:
            wobble = (mean - 2 * old + older) ** 2 * self.size / 6  # a second difference ignores a steady trend
            self.variance += (wobble - self.variance) / min(count - 2, _NOISE_ROWS)


class DropMeter:
    """Uses only differences and their ratios, so the series' sign and scale do not matter."""

    def __init__(self, share: float, least_score: float) -> None:
        self.share = share  # of the range between the best and worst stretches, that a drop must exceed
        self.least_score = least_score
        self.count = 0
        self._values: list[float] = []
        self._scales = [_Scale(size) for size in _SIZES]
        self._bests = (-inf,) * len(_SIZES)
        self._row_variance = 0.0
        self._slow_variance = 0.0
        self._clipped = False
        self._past: deque[_Past] = deque(maxlen=_SIZES[-2] + 1)

    def add(self, value: float) -> list[Drop]:
        """The drops that end at this row, shortest first."""
        values = self._values
        count = self.count = self.count + 1
        values.append(self._measure_row(value) if values else value)
        if len(values) > 2 * _SIZES[-1]:
            del values[: -_SIZES[-1]]
        lows = []
        for index, scale in enumerate(self._scales):
            size = scale.size
            if count % scale.stride or count < size:
                break
            window = values[-size:]
            total = sum(window)
            mean = total / size
            if mean > self._bests[index]:
                best = max((total - max(window)) / (size - 1), self._bests[index])
                self._bests = (*self._bests[:index], best, *self._bests[index + 1 :])
            if mean < scale.worst:
                scale.worst = min((total - min(window)) / (size - 1), scale.worst)
            if not count % size:
                scale.add_block(mean, count // size)
                if size > _SIZES[0] or count < _TRUSTED_BLOCKS * _SIZES[1]:
                    trusted = (s.variance for s in self._scales if count >= _TRUSTED_BLOCKS * s.size)
                    self._slow_variance = max(trusted, default=0.0)
            if size < _SIZES[-1] and count >= 2 * size and self.is_large(self._bests[index], mean, index):
                lows.append((index, window))
        self._past.append(_Past(max(self._row_variance, self._slow_variance), self._bests))
        return [drop for index, window in lows if (drop := self._measure_drop(index, window))] if lows else []

    def is_large(self, before: float, after: float, index: int = 0) -> bool:
        worst = self._scales[index or 1].worst
        # The second bound is for rounding, where a constant series has no range and no noise.
        return before - after > self.share * (before - worst) and before - after > 1e-7 * abs(before)

    def forget_bests(self) -> None:
        """After a recovery: a level a little short of the old best must not count as a second drop."""
        self._bests = (-inf,) * len(_SIZES)
        self._past = deque((past._replace(bests=self._bests) for past in self._past), self._past.maxlen)

    def _measure_row(self, value: float) -> float:
        """A lone wild value is clipped, or it would pass for noise and blind the meter for hundreds of rows."""
        previous = self._values[-1]
        change, limit = value - previous, _SPIKE**2 * self._row_variance
        self._clipped = change * change > limit > 0 and not self._clipped and self.count > _FIRST_ROWS
        if self._clipped:
            change = sqrt(limit) if change > 0 else -sqrt(limit)
            value = previous + change
        self._row_variance += (change * change / 2 - self._row_variance) / min(self.count - 1, _NOISE_ROWS)
        return value

    def _measure_drop(self, index: int, window: list[float]) -> Drop | None:
        size, count = len(window), self.count
        # Both come from before the window, or a collapse would count as noise and hide itself.
        bests = self._past[-1 - size].bests
        variance = self._past[-1 - max(min(size, count - _FIRST_ROWS), 0)].variance
        # Noise at a scale is little known until the run is several windows long.
        error = sqrt(1 / size + _TRUSTED_BLOCKS / count)
        after = (sum(window) - min(window)) / (size - 1)
        if max(bests[index:]) - after <= self.least_score * error * sqrt(variance):
            return None
        noise = max(sqrt(variance), row_noise(window), 1e-150)
        # The best of many stretches is partly luck: take off what luck would give, and keep the highest left.
        held, before = max(
            (best - noise / sqrt(rows) * (1 + sqrt(2 * log(count / rows))), best)
            for rows, best in zip(_SIZES[index:], bests[index:], strict=True)
            if best > -inf
        )
        score = (held - after) / (noise * error)
        if score > self.least_score and self.is_large(before, after, index):
            return Drop(size, before, after, score)
        return None
