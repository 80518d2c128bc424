"""Hardware readings as the pages show them: under the lanes, as a step's idle time, and as charts."""

from collections.abc import Sequence
from sqlite3 import Connection

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rlmonitor.schema.hardware import QUANTITIES, Scope
from rlmonitor.store.readings import ReadingSeries, read_readings
from rlmonitor.store.timeline import Window
from rlmonitor.views.curves import Curve
from rlmonitor.views.timeline.lanes import Band, Lane

_ONE_BY_ONE = 16  # devices under the lanes; more are summed up
_LINES = 8  # in a chart
_POINTS = 150
_READINGS = 60_000  # in all, which makes a large fleet's summary coarser
_MARGIN_NS = 15 * 10**9  # reaches the readings on both sides of a short window
_GAP = 5  # times the usual distance between readings
_CHARTED: list[tuple[Scope, str, str, float]] = [
    ("device", "utilization_ratio", "%", 100),
    ("device", "memory_used_bytes", "GiB", 2**-30),
    ("device", "power_watts", "W", 1),
    ("device", "temperature_celsius", "°C", 1),
    ("host", "cpu_utilization_ratio", "%", 100),
    ("host", "memory_used_bytes", "GiB", 2**-30),
    ("host", "disk_used_bytes", "GiB", 2**-30),
]
_Floats = NDArray[np.float64]


class Idle(Struct):
    share: float
    devices: int


class HardwareChart(Struct):
    title: str
    help: str
    unit: str
    curves: dict[str, Curve]  # by label


def utilisation_lanes(database: Connection, window: Window, bins: int) -> list[Lane]:
    series, grid = _utilisation(database, window, bins)
    if len(series) > _ONE_BY_ONE:
        bands = [Band.of_shares(name, shares) for name, shares in _summed(grid).items() if name != "highest"]
        return [Lane("Utilisation", f"{len(series):,} devices", True, [], bands)]
    hosts: dict[str, list[Band]] = {}
    for each, shares in zip(series, grid, strict=True):
        hosts.setdefault(each.host, []).append(Band.of_shares(f"device {each.device}", shares))
    return [Lane(host, "utilisation", True, [], bands) for host, bands in hosts.items()]


def idle_devices(database: Connection, window: Window) -> Idle | None:
    series, grid = _utilisation(database, window, _POINTS)
    known = grid[~np.isnan(grid)]
    return Idle(1 - float(known.mean()), len(series)) if len(known) else None


def hardware_charts(database: Connection, window: Window) -> list[HardwareChart]:
    charts = []
    for scope, name, unit, factor in _CHARTED:
        if series := _read(database, scope, name, window, _POINTS):
            quantity = QUANTITIES[scope][name]
            title = f"{scope.capitalize()} {quantity.title if quantity.title.isupper() else quantity.title.lower()}"
            charts.append(HardwareChart(title, quantity.help, unit, _curves(series, factor)))
    return charts


def _read(database: Connection, scope: Scope, quantity: str, window: Window, most: int) -> list[ReadingSeries]:
    hosts = database.execute("SELECT count(DISTINCT host) FROM reading_streams").fetchone()[0]
    points = max(60, min(most, _READINGS // (8 * hosts + 1)))
    start_ns, end_ns = max(0, window.start_ns - _MARGIN_NS), window.end_ns + _MARGIN_NS
    return read_readings(database, quantity, scope=scope, start_ns=start_ns, end_ns=end_ns, points=points)


def _utilisation(database: Connection, window: Window, bins: int) -> tuple[list[ReadingSeries], _Floats]:
    series = _read(database, "device", "utilization_ratio", window, bins)
    centres = window.start_ns + (np.arange(bins) + 0.5) * ((window.end_ns - window.start_ns) / bins)
    return series, _resampled(series, centres)


def _resampled(series: Sequence[ReadingSeries], times_ns: _Floats) -> _Floats:
    """A row for each series, with NaN where it has no readings."""
    grid, previous = np.empty((len(series), len(times_ns))), None
    for row, each in enumerate(series):
        if each.times_ns != previous:  # a host's devices share their times
            previous, own = each.times_ns, np.array(each.times_ns, float)
            gaps = np.diff(own, append=own[-1])
            in_gap = (gaps > _GAP * np.median(gaps))[np.searchsorted(own, times_ns, side="right") - 1]
        grid[row] = np.where(in_gap, np.nan, np.interp(times_ns, own, each.values, np.nan, np.nan))
    return grid


def _summed(grid: _Floats) -> dict[str, _Floats]:
    known = (~np.isnan(grid)).sum(axis=0)
    mean = np.where(known, np.nansum(grid, axis=0) / np.maximum(known, 1), np.nan)
    return {"mean": mean, "lowest": np.fmin.reduce(grid), "highest": np.fmax.reduce(grid)}


def _curves(series: Sequence[ReadingSeries], factor: float) -> dict[str, Curve]:
    first, last = min(each.times_ns[0] for each in series), max(each.times_ns[-1] for each in series)
    times_ns = np.linspace(first, last, max(len(each.times_ns) for each in series))
    grid = _resampled(series, times_ns) * factor
    names = [f"{each.host}/{each.device}".removesuffix("/") for each in series]
    rows = dict(zip(names, grid, strict=True)) if len(series) <= _LINES else _summed(grid)
    times = (times_ns // 1e6).astype(int).tolist()
    return {label: Curve([], times, values.tolist(), {}) for label, values in rows.items()}
