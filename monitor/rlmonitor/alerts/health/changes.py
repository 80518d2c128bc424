"""Small pieces of statistics that several detectors share."""

from collections.abc import Sequence
from itertools import pairwise
from math import dist, log, sqrt
from statistics import median


def row_noise(values: Sequence[float]) -> float:
    """The standard deviation of a row, from successive differences, which a slow trend does not inflate."""
    return dist(values[1:], values[:-1]) / sqrt(max(2 * len(values) - 2, 1))


def change_index(values: Sequence[float], before: float, after: float) -> int:
    """Of the row at which `values` left the level `before` for good, on their way to `after`."""
    if before == after:
        return 0
    # Counts rows that went a third of the way as changed. Clipping keeps one spike from outvoting the rest.
    votes = [min(max((value - before) / (after - before), -1), 1) - 1 / 3 for value in values]
    patience = 0.6 + 8 * row_noise(votes) ** 2
    change, total, most = len(values) - 1, 0.0, 0.0
    for index in reversed(range(change)):
        total += votes[index]
        if total > most:
            change, most = index, total
        elif total < most - patience:  # what lies behind a clearly unchanged stretch is another story
            break
    return change


def surprise(flags: Sequence[bool], rows: int) -> float:
    """Minus the log of the chance of `rows` true flags in a row, after a history of `flags`."""
    rate = (sum(flags) + 1) / (len(flags) + 2)
    following = [b for a, b in pairwise(flags) if a]
    # Where such rows have come in streaks before, another streak says less.
    return -rows * log(max(rate, (sum(following) + 2 * rate) / (len(following) + 2)))


def spread(values: Sequence[float]) -> float:
    """A standard deviation that ignores outliers."""
    middle = median(values)
    return 1.48 * median([abs(value - middle) for value in values])
