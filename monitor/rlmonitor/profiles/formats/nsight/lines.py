"""Loads the rows that matter from a JSON Lines export into the tables of an SQLite export."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from rlmonitor.profiles.database import Database
from rlmonitor.profiles.formats.nsight.tables import COPIES, KERNELS, RANK
from rlmonitor.schema.errors import BadInput

_ON_DEVICE = ("start", "end", "deviceId", "globalPid")
_COLUMNS = {
    "StringIds": ("id", "value"),
    "NVTX_EVENTS": ("start", "end", "eventType", "text", "textId", "globalTid"),
    "TARGET_INFO_SESSION_START_TIME": ("utcEpochNs", "systemClockNs"),
    "ANALYSIS_DETAILS": ("startTime", "stopTime"),
    "META_DATA_CAPTURE": ("name", "value"),
    KERNELS: (*_ON_DEVICE, "shortName", "demangledName"),
    **dict.fromkeys(COPIES, _ON_DEVICE),
}
_FIELDS = sorted({column for columns in _COLUMNS.values() for column in columns})
_ROW = msgspec.json.Decoder(
    msgspec.defstruct("Row", [("table", str), *((name, int | float | str | None, None) for name in _FIELDS)], gc=False)
)


@contextmanager
def load_lines(path: Path) -> Iterator[Database]:
    with closing(sqlite3.connect(":memory:")) as connection, path.open(encoding="utf-8-sig") as file:
        while lines := file.readlines(1 << 20):
            rows = defaultdict(list)
            for row in _decode("".join(lines)):
                if row.table in _COLUMNS and (row.table != "META_DATA_CAPTURE" or RANK.fullmatch(str(row.value))):
                    rows[row.table].append(row)
            for table, some in rows.items():
                columns = _COLUMNS[table]
                declared = ", ".join("id INTEGER PRIMARY KEY" if name == "id" else f'"{name}"' for name in columns)
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({declared})")
                insert = f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(columns))})"
                connection.executemany(insert, map(attrgetter(*columns), some))
        yield Database(connection)


def _decode(text: str) -> list[Any]:
    try:
        return _ROW.decode_lines(text)
    except msgspec.ValidationError as error:
        raise BadInput(f"not an Nsight export: {error}") from error
    except msgspec.DecodeError as error:
        raise BadInput("truncated or damaged: a line is not whole JSON") from error
