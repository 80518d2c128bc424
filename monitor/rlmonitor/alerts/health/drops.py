"""Measures how far a series has fallen below the best level that it has held, at every time scale."""

from collections import deque
from math import inf, log, sqrt
from operator import mul
from typing import NamedTuple

from rlmonitor.alerts.health.changes import row_noise

_SIZES = (3, 6, 12, 24, 48, 96, 192, 384)  # the last serves only as a baseline
_NOISE_ROWS = 64  # that an estimate of noise remembers
_TRUSTED_BLOCKS = 7  # of one size, before the noise at that scale is known
_FIRST_ROWS = 6  # the fewest that give an estimate of noise
_REACH = 8  # scales up to this many times a window count in full toward its noise
_SPIKE = 30  # standard deviations


class Drop(NamedTuple):
    rows: int
    before: float
    after: float
    score: float  # standard errors below the level that the series has provably held


# What was known at some row: a row's variance, by successive rows and by stretches of each size, and the best levels.
_Past = tuple[float, tuple[float, ...], tuple[float, ...]]
# A far slower wobble moves a short window no more than it moves a long one.
_WEIGHTS = [[min(1, _REACH * size / rows) for rows in _SIZES] for size in _SIZES]


class _Scale:
    """Stretches of one size. A stretch's level leaves out its most extreme row, so no lone row can set it."""

    __slots__ = ("blocks", "size", "stride", "variance")

    def __init__(self, size: int) -> None:
        self.size = size
        self.stride = max(size // 6, 1)
        self.blocks = (0.0, 0.0)  # means of the last two whole stretches
        self.variance = 0.0  # of a row, as the wobble of whole stretches implies it

    def add_block(self, mean: float, count: int, finer_variance: float) -> None:
        older, old = self.blocks
        self.blocks = old, mean
        if count > 2:
            wobble = (mean - 2 * old + older) ** 2 * self.size / 6  # a second difference ignores a steady trend
            # The bend of a learning curve is no noise: a large wobble counts only as far as it includes a fall.
            wobble = min(wobble, 4 * finer_variance + 2 * self.size * max(older - old, old - mean, 0) ** 2)
            self.variance += (wobble - self.variance) / min(count - 2, _NOISE_ROWS)


class DropMeter:
    """Uses only differences and their ratios, so the series' sign and scale do not matter."""

    def __init__(self, share: float, least_score: float, worst: float = inf) -> None:
        self.share = share  # of the range between the best and worst stretches, that a drop must exceed
        self.least_score = least_score
        self.count = 0
        self._values: list[float] = []
        self._scales = [_Scale(size) for size in _SIZES]
        self._bests = (-inf,) * len(_SIZES)
        self._worst = worst
        self._row_variance = 0.0
        self._variances = (0.0,) * len(_SIZES)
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
            if index == 1 and mean < self._worst:
                self._worst = min((total - min(window)) / (size - 1), self._worst)
            if not count % size:
                self._measure_block(index, mean)
            if size < _SIZES[-1] and count >= 2 * size and self.is_large(self._bests[index], mean):
                lows.append((index, window))
        self._past.append((self._row_variance, self._variances, self._bests))
        return [drop for index, window in lows if (drop := self._measure_drop(index, window))] if lows else []

    def is_large(self, before: float, after: float) -> bool:
        # The second bound is for rounding, where a constant series has no range and no noise.
        return before - after > self.share * (before - self._worst) and before - after > 1e-7 * abs(before)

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

    def _measure_block(self, index: int, mean: float) -> None:
        scale, variances = self._scales[index], self._variances
        blocks = self.count // scale.size
        scale.add_block(mean, blocks, max(self._row_variance, variances[index - 1] if index else 0))
        if blocks >= _TRUSTED_BLOCKS:
            self._variances = (*variances[:index], scale.variance, *variances[index + 1 :])

    def _measure_drop(self, index: int, window: list[float]) -> Drop | None:
        size, count = len(window), self.count
        # Both come from before the window, or a collapse would count as noise and hide itself.
        _, _, bests = self._past[-1 - size]
        row_variance, variances, _ = self._past[-1 - max(min(size, count - _FIRST_ROWS), 0)]
        # Noise at a scale is little known until the run is several windows long.
        error = sqrt(1 / size + _TRUSTED_BLOCKS / count)
        after = (sum(window) - min(window)) / (size - 1)
        # Most rows end at one of the next two tests, which are cheaper than the last.
        lead = max(bests[index:]) - after
        if lead <= self.least_score * error * sqrt(row_variance):
            return None
        noise = max(sqrt(max(row_variance, *map(mul, variances, _WEIGHTS[index]))), 1e-150)
        if self._held(index, bests, noise)[0] - after <= self.least_score * error * noise:
            return None
        noise = max(noise, row_noise(window))
        held, before = self._held(index, bests, noise)
        score = (held - after) / (noise * error)
        if score > self.least_score and self.is_large(before, after):
            return Drop(size, before, after, score)
        return None

    def _held(self, index: int, bests: tuple[float, ...], noise: float) -> tuple[float, float]:
        """The best of many stretches is partly luck. The highest level left without that, and its level with it."""
        held = before = -inf
        for rows, best in zip(_SIZES[index:], bests[index:], strict=True):
            if best > held and (level := best - noise / sqrt(rows) * (1 + sqrt(2 * log(self.count / rows)))) > held:
                held, before = level, best
        return held, before
