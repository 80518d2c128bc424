"""Measures a drop in a run that is too young to have held a level: its last rows against those just before."""

from collections.abc import Iterator
from math import sqrt

from rlmonitor.alerts.health.changes import row_noise
from rlmonitor.alerts.health.drops import Drop

YOUNG_ROWS = 64
_SIZES = (3, 4, 5, 6, 8, 12, 16, 24)
_FEWEST_ROWS = 6


def split_drops(values: list[float]) -> Iterator[Drop]:
    """Noise is measured on each side of the split, so the fall itself is no part of it."""
    for rows in _SIZES:
        earlier, recent = values[-rows - _SIZES[-1] : -rows], values[-rows:]
        if len(earlier) < 2 or len(values) < _FEWEST_ROWS:
            return
        before, after = sum(earlier) / len(earlier), sum(recent) / rows
        if before > after:
            freedom = len(earlier) + rows - 2
            variance = sum(row_noise(side) ** 2 * (len(side) - 1) for side in (earlier, recent)) / freedom
            error = sqrt(variance * (1 / rows + 1 / len(earlier)) * (1 + 2 / freedom))
            yield Drop(rows, before, after, (before - after) / max(error, 1e-150))
