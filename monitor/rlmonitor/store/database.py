"""A run's SQLite file: its name, its tables and its transactions. docs/architecture.md describes the format."""

import hashlib
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from rlmonitor.schema.errors import StoreError
from rlmonitor.store.rollouts.tables import ROLLOUT_TABLES

STORE_VERSION = 1
SUFFIX = ".sqlite"

ALERTS_TABLE = "CREATE TABLE alerts (id TEXT PRIMARY KEY, announced INTEGER NOT NULL, record BLOB NOT NULL);"
# Records are JSON or MessagePack, and arrays are little-endian. Large columns come last, so that scans can skip them.
_RUN_TABLES = f"""
CREATE TABLE notes (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE attempts (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE jobs (id TEXT PRIMARY KEY, attempt INTEGER NOT NULL, rank INTEGER NOT NULL);
CREATE TABLE senders (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, name TEXT NOT NULL,
    present INTEGER NOT NULL, busy INTEGER NOT NULL, record BLOB NOT NULL,
    UNIQUE (attempt, name)
);
CREATE TABLE names (kind TEXT, id INTEGER, name TEXT NOT NULL, PRIMARY KEY (kind, id), UNIQUE (kind, name));
CREATE TABLE attempt_keys (attempt INTEGER, key INTEGER, PRIMARY KEY (attempt, key)) WITHOUT ROWID;
CREATE TABLE fresh_steps (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL,
    keys BLOB NOT NULL, steps BLOB NOT NULL, times BLOB NOT NULL, cells BLOB NOT NULL
);
CREATE TABLE frames (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, first_step INTEGER NOT NULL, last_step INTEGER NOT NULL,
    steps BLOB NOT NULL, times BLOB NOT NULL
);
CREATE TABLE columns (key INTEGER NOT NULL, frame INTEGER NOT NULL, rows BLOB, cells BLOB NOT NULL);
CREATE UNIQUE INDEX columns_by_key ON columns (key, frame);
CREATE TABLE phase_chunks (
    id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,
    settled INTEGER NOT NULL, rows BLOB NOT NULL, extras BLOB NOT NULL
);
CREATE INDEX phase_chunks_by_time ON phase_chunks (last_ns, first_ns, attempt, settled);
CREATE TABLE metrics (attempt INTEGER, series BLOB, record BLOB NOT NULL, PRIMARY KEY (attempt, series));
CREATE TABLE reading_streams (id INTEGER PRIMARY KEY, host TEXT NOT NULL, layout BLOB NOT NULL);
CREATE TABLE fresh_readings (
    stream INTEGER NOT NULL, level INTEGER NOT NULL, tick INTEGER NOT NULL, cells BLOB NOT NULL,
    UNIQUE (stream, level, tick)
);
CREATE TABLE reading_chunks (
    stream INTEGER NOT NULL, place INTEGER NOT NULL, level INTEGER NOT NULL,
    last_tick INTEGER NOT NULL, first_tick INTEGER NOT NULL, cells BLOB NOT NULL
);
CREATE INDEX reading_chunks_by_time ON reading_chunks (stream, place, level, last_tick, first_tick);
{ALERTS_TABLE}
{ROLLOUT_TABLES}
"""


def path_of(folder: Path, run: str) -> Path:
    """The hash tells runs apart. The rest is for people, and holds nothing that a shell or a file system minds."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", run).strip("-")[:60] or "run"
    return folder / f"{readable}-{hashlib.sha256(run.encode()).hexdigest()[:16]}{SUFFIX}"


@contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(f"{path}: {error}") from error


def open_for_writing(path: Path, tables: str = _RUN_TABLES) -> sqlite3.Connection:
    with translating_errors(path):
        database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            is_new = _version(database, path) == 0
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")  # the spool is deleted once we have answered
            database.execute("PRAGMA journal_size_limit = 16777216")
            if is_new:
                database.executescript(f"BEGIN; {tables} PRAGMA user_version = {STORE_VERSION}; COMMIT;")
        except BaseException:
            database.close()
            raise
    return database


@contextmanager
def snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view, which neither waits for the writer nor holds it up."""
    with (
        translating_errors(path),
        closing(
            sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
        ) as database,
    ):
        database.execute("PRAGMA query_only = ON")
        database.execute("BEGIN")
        _version(database, path)
        yield database


def size_of(path: Path) -> int:
    size = 0
    for ending in ("", "-wal"):
        with suppress(OSError):
            size += Path(f"{path}{ending}").stat().st_size
    return size


def delete(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


def _version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > STORE_VERSION:
        raise StoreError(
            f"{path} has store version {version}, and this release reads {STORE_VERSION}: upgrade rlmonitor"
        )
    return version
