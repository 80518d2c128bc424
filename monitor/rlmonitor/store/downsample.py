"""Fewer points for a chart, with its spikes kept."""

import numpy as np
from numpy.typing import NDArray


def choose_points(values: NDArray[np.float64], points: int) -> NDArray[np.intp]:
    """At most `points` positions, rising: both ends, and the lowest and highest value of each equal stretch.

    A NaN counts as lowest, so that a stretch that has one shows it.
    """
    count = len(values)
    if count <= points:
        return np.arange(count)
    stretches = (points - 2) // 2
    if stretches < 1:
        return np.array([0, count - 1][-points:])
    width = -(-count // stretches)
    grid = np.pad(values, (0, -count % width), mode="edge").reshape(-1, width)
    lowest, highest = grid.argmin(axis=1), np.where(np.isnan(grid), -np.inf, grid).argmax(axis=1)
    starts = np.arange(len(grid)) * width
    return np.unique(np.minimum(np.concatenate([[0, count - 1], starts + lowest, starts + highest]), count - 1))


def trend(values: NDArray[np.float64], points: int) -> list[float]:
    """The means of equal stretches of the finite values, for a sparkline."""
    finite = values[np.isfinite(values)]
    stretches = np.array_split(finite, min(points, len(finite))) if len(finite) else []
    return [float(f"{(stretch / len(stretch)).sum():.5g}") for stretch in stretches]
