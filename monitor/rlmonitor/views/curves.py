"""A series as a chart takes it."""

from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rlmonitor.store.downsample import choose_points
from rlmonitor.store.series import Series
from rlmonitor.views.json_numbers import json_number

Axis = Literal["step", "time"]


class Curve(Struct, omit_defaults=True):
    steps: list[int]
    times: list[int]  # Unix milliseconds
    values: list[float]  # null where not finite
    nonfinite: dict[int, str]  # by position
    # Where points were left out, the kept ones are extremes, so smoothing needs the mean around each.
    means: list[float] = []


def within(series: Series, axis: Axis, low: float, high: float) -> Series:
    """With one more point on each side, so that the line reaches the chart's edges."""
    places = series.steps if axis == "step" else np.maximum.accumulate(series.times_ns) * 1e-6
    first, last = int(np.searchsorted(places, low)), int(np.searchsorted(places, high, side="right"))
    return series[max(first - 1, 0) : last + 1]


def curve(series: Series, points: int, also_steps: NDArray[np.int64] | None = None) -> Curve:
    chosen = choose_points(series.values, points)
    if also_steps is not None:
        chosen = np.union1d(chosen, np.flatnonzero(np.isin(series.steps, also_steps)))
    kept = series[chosen]
    odd = np.flatnonzero(~np.isfinite(kept.values)).tolist()
    return Curve(
        kept.steps.tolist(),
        (kept.times_ns // 10**6).tolist(),
        kept.values.tolist(),
        {place: str(json_number(kept.values[place])) for place in odd},
        _means(series.values, chosen, points) if len(chosen) < len(series) else [],
    )


def _means(values: NDArray[np.float64], chosen: NDArray[np.intp], points: int) -> list[float]:
    width = -(-2 * len(values) // points)
    starts, finite = np.arange(0, len(values), width), np.isfinite(values)
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.add.reduceat(np.where(finite, values, 0), starts) / np.add.reduceat(finite, starts, dtype=int)
    around: list[float] = means[chosen // width].tolist()
    return around
