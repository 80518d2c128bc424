"""The kinds of record that can fill a disk: how large each is, and how its oldest part is dropped.

SQLite reuses the pages that this frees, so the file stops growing. Step scalars and alerts are never dropped.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from sqlite3 import Connection

from rlmonitor.store.phases import ROW
from rlmonitor.store.reading_writer import CHUNK_ROWS


@dataclass(frozen=True)
class Bulk:
    name: str
    size_query: str
    shed: Callable[[Connection, float], int]  # frees that many bytes, and returns how many records that cost

    def size(self, database: Connection) -> float:
        return float(database.execute(self.size_query).fetchone()[0])


def used_bytes(database: Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _oldest(rows: Iterable[tuple[int, int, int]], excess: float) -> tuple[list[tuple[int]], int]:
    """From each row's id, bytes and records: the ids to drop, and their records in all."""
    ids, records = [], 0
    for number, size, own_records in rows:
        if excess <= 0:
            break
        ids.append((number,))
        excess, records = excess - size, records + own_records
    return ids, records


def _shed_phases(database: Connection, excess: float) -> int:
    query = "SELECT id, length(rows) + length(extras), length(rows) / ? FROM phase_chunks WHERE settled ORDER BY id"
    ids, records = _oldest(database.execute(query, (ROW.itemsize,)), excess)
    database.executemany("DELETE FROM phase_chunks WHERE id = ?", ids)
    return records


def _shed_readings(database: Connection, excess: float) -> int:
    """Only at full resolution: their means over longer stretches stay."""
    query = "SELECT rowid, length(cells), (place = 0) * ? FROM reading_chunks WHERE level = 0 ORDER BY rowid"
    ids, records = _oldest(database.execute(query, (CHUNK_ROWS,)), excess)
    database.executemany("DELETE FROM reading_chunks WHERE rowid = ?", ids)
    return records


def _shed_rollouts(database: Connection, excess: float) -> int:
    """Whole steps. Their figures stay, and so do their emptied rows, since rollouts are found by position."""
    ids, records = _oldest(
        database.execute("SELECT id, bytes, kept FROM rollout_steps WHERE bytes ORDER BY id"), excess
    )
    for statement in (
        "INSERT OR IGNORE INTO replaced_rollouts SELECT id FROM rollouts WHERE place = ?",
        "UPDATE rollouts SET (prompt, response, messages, record, per_token) = ('', '', NULL, x'', NULL) "
        "WHERE place = ?",
        "UPDATE rollout_steps SET kept = 0, bytes = 0 WHERE id = ?",
    ):
        database.executemany(statement, ids)
    return records


BULKS = (
    Bulk("phases", "SELECT total(length(rows) + length(extras)) FROM phase_chunks", _shed_phases),
    Bulk("readings", "SELECT total(length(cells)) FROM reading_chunks", _shed_readings),
    Bulk("rollouts", "SELECT total(bytes) FROM rollout_steps", _shed_rollouts),
)
