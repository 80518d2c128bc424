"""Writes hardware readings.

Readings of one host with the same columns form a stream. They are rows until there are enough for a chunk of each
quantity. Packing also adds their means to the next level, which is what a long window is read from.
"""

from collections import Counter
from dataclasses import dataclass
from sqlite3 import Connection

import msgspec
import numpy as np

from rlmonitor.schema.hardware import DEVICE_QUANTITIES, HOST_QUANTITIES, QUANTITIES, DeviceReading, Reading, Scope
from rlmonitor.store.reading_chunks import pack_table

TICK_NS = 10**7
CHUNK_ROWS = 256
THINNING = 16  # from one level to the next
LEVELS = 3
STREAMS = 50_000
HOSTS = 4_096
Layout = list[tuple[Scope, str, list[str]]]  # for each quantity in a row, the devices that have it
decode_layout = msgspec.msgpack.Decoder(Layout).decode


def is_averaged(scope: Scope, quantity: str) -> bool:
    """Otherwise a stretch is stood for by its last value."""
    return not QUANTITIES[scope][quantity].counter and quantity != "last_xid"


def resolution_of(scope: Scope, quantity: str, level: int) -> float:
    """A mean has more digits than a reading: a flag becomes a share."""
    resolution = QUANTITIES[scope][quantity].resolution
    return resolution / THINNING**level if resolution == 1 and is_averaged(scope, quantity) else resolution


@dataclass
class Present:
    """The newest reading that had each part of a host. A slow tool is missing from some."""

    host: Reading
    devices: dict[str, tuple[Reading, DeviceReading]]


class ReadingWriter:
    def __init__(self, database: Connection) -> None:
        self.present: dict[str, Present] = {}  # by host
        self._database = database
        listed = database.execute("SELECT id, host, layout FROM reading_streams")
        self._streams: dict[tuple[str, bytes], int] = {(host, layout): stream for stream, host, layout in listed}
        self._hosts = {host for host, _ in self._streams}
        counted = database.execute("SELECT stream, level, count(*) FROM fresh_readings GROUP BY 1, 2")
        self._fresh = Counter({(stream, level): rows for stream, level, rows in counted})

    def add(self, reading: Reading) -> bool:
        """False at a limit."""
        layout, values = _flatten(reading)
        key = reading.host, msgspec.msgpack.encode(layout)
        if key not in self._streams:
            if len(self._streams) >= STREAMS or (reading.host not in self._hosts and len(self._hosts) >= HOSTS):
                return False
            inserted = self._database.execute("INSERT INTO reading_streams VALUES (NULL, ?, ?)", key)
            self._streams[key] = inserted.lastrowid or 0
            self._hosts.add(reading.host)
        self._append(self._streams[key], layout, 0, reading.time_ns // TICK_NS, np.array(values, "<f8").tobytes())
        known = self.present.get(reading.host)
        if known is None or reading.time_ns > known.host.time_ns:
            kept = known.devices.items() if known else ()
            devices = {name: pair for name, pair in kept if pair[0].stale_ns > reading.time_ns}
            self.present[reading.host] = Present(
                reading, devices | {each.device: (reading, each) for each in reading.devices}
            )
        return True

    def _append(self, stream: int, layout: Layout, level: int, tick: int, cells: bytes) -> None:
        row = stream, level, tick, cells
        inserted = self._database.execute("INSERT OR IGNORE INTO fresh_readings VALUES (?, ?, ?, ?)", row)
        self._fresh[stream, level] += inserted.rowcount
        if self._fresh[stream, level] >= CHUNK_ROWS:
            self._pack(stream, layout, level)

    def _pack(self, stream: int, layout: Layout, level: int) -> None:
        which = "FROM fresh_readings WHERE stream = ? AND level = ?"
        rows = self._database.execute(f"SELECT tick, cells {which} ORDER BY tick", (stream, level)).fetchall()
        self._database.execute(f"DELETE {which}", (stream, level))
        self._fresh[stream, level] = 0
        ticks = np.array([tick for tick, _ in rows], np.float64)
        values = np.frombuffer(b"".join(cells for _, cells in rows), "<f8").reshape(len(rows), -1)
        column, averaged = 0, []
        for scope, quantity, devices in layout:
            table = np.column_stack([ticks, values[:, column : column + len(devices)]])
            packed = pack_table(table, resolution_of(scope, quantity, level))
            chunk = stream, column, level, rows[-1][0], rows[0][0], packed
            self._database.execute("INSERT INTO reading_chunks VALUES (?, ?, ?, ?, ?, ?)", chunk)
            column += len(devices)
            averaged += [is_averaged(scope, quantity)] * len(devices)
        for start in range(0, len(rows), THINNING) if level + 1 < LEVELS else ():
            stretch = slice(start, start + THINNING)
            thinned = np.where(averaged, values[stretch].mean(axis=0), values[stretch][-1])
            self._append(stream, layout, level + 1, int(ticks[stretch].mean()), thinned.astype("<f8").tobytes())


def _flatten(reading: Reading) -> tuple[Layout, list[float]]:
    """Quantities that this release does not know are left out."""
    layout: Layout = [("host", name, [""]) for name in HOST_QUANTITIES if name in reading.values]
    values = [reading.values[name] for _, name, _ in layout]
    for name in DEVICE_QUANTITIES:
        if having := {each.device: each.values[name] for each in reading.devices if name in each.values}:
            layout.append(("device", name, list(having)))
            values += having.values()
    return layout, values
