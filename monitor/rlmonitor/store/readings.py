"""Reads one hardware quantity over a stretch of time."""

import difflib
from collections import defaultdict
from sqlite3 import Connection
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.hardware import QUANTITIES, Scope
from rlmonitor.schema.wording import natural_order
from rlmonitor.store.reading_chunks import Table, unpack_table
from rlmonitor.store.reading_writer import (
    CHUNK_ROWS,
    LEVELS,
    THINNING,
    TICK_NS,
    decode_layout,
    is_averaged,
    resolution_of,
)
from rlmonitor.store.timeline import END_OF_TIME

DEFAULT_POINTS = 500
_CHUNKS = "FROM reading_chunks WHERE stream = ? AND place = ? AND level = ? AND last_tick >= ? AND first_tick <= ?"
_Floats = NDArray[np.float64]


class ReadingSeries(Struct):
    host: str
    device: str  # empty for the host itself
    times_ns: list[int]
    values: list[float]


class _Request(NamedTuple):
    scope: Scope
    quantity: str
    first_tick: int
    last_tick: int
    points: int


class _Part(NamedTuple):
    """What one stream has of the quantity."""

    devices: list[str]
    table: Table
    weights: _Floats  # how many readings each row stands for


def read_readings(
    database: Connection,
    quantity: str,
    *,
    scope: Scope | None = None,
    start_ns: int = 0,
    end_ns: int = END_OF_TIME,
    points: int = DEFAULT_POINTS,
) -> list[ReadingSeries]:
    """Past `points`, a point is the mean of a stretch of time, or for a counter its last value.

    Without a `scope`, a name that both have means the devices'.
    """
    scope = _scope_of(quantity, scope)
    request = _Request(scope, quantity, start_ns // TICK_NS, end_ns // TICK_NS, points)
    parts = defaultdict(list)
    for stream, host, layout in database.execute("SELECT id, host, layout FROM reading_streams").fetchall():
        place = 0
        for *name, devices in decode_layout(layout):
            if name == [scope, quantity]:
                parts[host].append(_read_stream(database, stream, place, devices, request))
            place += len(devices)
    found = [series for host, own in parts.items() for series in _join(host, own, request)]
    return sorted(found, key=lambda each: (natural_order(each.host), natural_order(each.device)))


def _scope_of(quantity: str, scope: Scope | None) -> Scope:
    scopes = [scope] if scope else list(QUANTITIES)
    for each in scopes:
        if quantity in QUANTITIES[each]:
            return each
    names = [name for each in scopes for name in QUANTITIES[each]]
    nearest = difflib.get_close_matches(quantity, [name for name in names if quantity in name] or names, 1, 0)[0]
    raise BadInput(f"there is no {scope or 'hardware'} quantity {quantity!r}. Did you mean {nearest!r}?")


def _read_stream(database: Connection, stream: int, place: int, devices: list[str], request: _Request) -> _Part:
    window = request.first_tick, request.last_tick
    chunks = database.execute(f"SELECT count(*) {_CHUNKS}", (stream, place, 0, *window)).fetchone()[0]
    readings = max(chunks - 2, 0) * CHUNK_ROWS  # those at the ends may lie mostly outside
    level = sum(readings / THINNING**each >= max(request.points / 2, THINNING) for each in range(1, LEVELS))
    resolution = resolution_of(request.scope, request.quantity, level)
    packed = database.execute(f"SELECT cells {_CHUNKS}", (stream, place, level, *window))
    tables = [unpack_table(cells, 1 + len(devices), resolution) for (cells,) in packed]
    weights = [np.full(sum(map(len, tables)), float(THINNING**level))]
    # Rows of the finer levels have not reached this one yet.
    if rows := database.execute(
        "SELECT level, tick, substr(cells, ?, ?) FROM fresh_readings"
        " WHERE stream = ? AND level <= ? AND tick BETWEEN ? AND ?",
        (1 + 8 * place, 8 * len(devices), stream, level, *window),
    ).fetchall():
        levels, ticks, cells = zip(*rows, strict=True)
        tables.append(np.column_stack([ticks, np.frombuffer(b"".join(cells), "<f8").reshape(len(rows), -1)]))
        weights.append(float(THINNING) ** np.array(levels))
    table = np.concatenate(tables) if tables else np.empty((0, 1 + len(devices)))
    inside = (table[:, 0] >= request.first_tick) & (table[:, 0] <= request.last_tick)
    return _Part(devices, table[inside], np.concatenate(weights)[inside])


def _join(host: str, parts: list[_Part], request: _Request) -> list[ReadingSeries]:
    """Devices that are in the same streams have the same times, and are thinned together."""
    alike = defaultdict(list)
    for device in {device for part in parts for device in part.devices}:
        alike[tuple(number for number, part in enumerate(parts) if device in part.devices)].append(device)
    found = []
    for numbers, devices in alike.items():
        own = [parts[number] for number in numbers]
        table = np.concatenate(
            [each.table[:, [0, *(1 + each.devices.index(name) for name in devices)]] for each in own]
        )
        _, rising = np.unique(table[:, 0], return_index=True)
        if len(rising):
            table = _thin(table[rising], np.concatenate([part.weights for part in own])[rising], request)
            times_ns = (table[:, 0].astype(np.int64) * TICK_NS).tolist()
            columns = _round(table[:, 1:]).T.tolist()
            found += [ReadingSeries(host, name, times_ns, each) for name, each in zip(devices, columns, strict=True)]
    return found


def _thin(table: Table, weights: _Floats, request: _Request) -> Table:
    if len(table) <= request.points:
        return table
    ticks = table[:, 0] - table[0, 0]
    stretches = (ticks * request.points // (ticks[-1] + 1)).astype(np.int64)
    starts = np.flatnonzero(np.diff(stretches, prepend=-1))
    if not is_averaged(request.scope, request.quantity):
        lasts: Table = table[np.append(starts[1:], len(table)) - 1]
        return lasts
    means: Table = np.add.reduceat(table * weights[:, None], starts) / np.add.reduceat(weights, starts)[:, None]
    return means


def _round(values: _Floats) -> _Floats:
    return np.where(np.abs(values) < 1e6, values.round(4), np.rint(values))
