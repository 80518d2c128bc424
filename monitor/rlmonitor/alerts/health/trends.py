"""Tells a trend that a signal has had all along from a climb that began at some step."""

from collections.abc import Sequence
from itertools import pairwise
from math import log, sqrt
from statistics import median

from rlmonitor.alerts.health.changes import row_noise, spread

_BLOCK = 5  # rows, whose median ignores spikes
_FEWEST_BLOCKS = 9


def slope(values: Sequence[float]) -> float:
    """The change in a row, or 0 where noise could explain it."""
    if (half := len(values) // 2) < 4:
        return 0.0
    change = median(values[-half:]) - median(values[-2 * half : -half])
    noise = spread([b - a for a, b in pairwise(values)])
    return change / half if abs(change) > 3 * noise / sqrt(half) else 0.0


def climb_start(values: Sequence[float]) -> int | None:
    """The index from which `values` have at least doubled, steadily to their end, and faster than before."""
    starts = range(len(values) % _BLOCK, len(values), _BLOCK)
    blocks = [median(values[start : start + _BLOCK]) for start in starts]
    if len(blocks) < _FEWEST_BLOCKS or (floor := sorted(blocks)[len(blocks) // 4]) <= 0:
        return None
    levels = [log(max(block, floor)) for block in blocks]
    first, last = median(levels[:3]), median(levels[-3:])
    # The knee is the point furthest below the straight line between the ends.
    depth, knee = max((first + (last - first) * i / (len(levels) - 1) - level, i) for i, level in enumerate(levels))
    if (third := (len(levels) - knee) // 3) < 2 or knee < 2 or depth < max(3 * row_noise(levels), log(2) / 2):
        return None
    climb = levels[knee:]
    early, middle, late = median(climb[:third]), median(climb[third:-third]), median(climb[-third:])
    rise = last - median(levels[knee - 2 : knee + 1])
    return starts[knee] if rise > log(2) and min(middle - early, late - middle) > rise / 8 else None
