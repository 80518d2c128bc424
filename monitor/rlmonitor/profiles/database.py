"""Reads a profiler's SQLite export without writing to it or beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rlmonitor.profiles.spans import Spans, ints
from rlmonitor.schema.errors import BadInput

ROWS_AT_ONCE = 50_000


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.execute = connection.execute
        self._tables = {name for (name,) in self.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def has(self, *tables: str) -> bool:
        """Profilers make a table only when they have a row for it."""
        return self._tables.issuperset(tables)

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def spans(self, query: str, *parameters: int | None) -> Spans:
        """From a query for name, start and end. A row with no start or end is a mark, and is left out."""
        cursor = self.execute(
            f"WITH found(name, opened, closed) AS ({query}) SELECT CAST(coalesce(name, '') AS TEXT), opened, closed "
            "FROM found WHERE opened IS NOT NULL AND closed IS NOT NULL",
            parameters,
        )
        parts = []
        while rows := cursor.fetchmany(ROWS_AT_ONCE):
            names, start, end = zip(*rows, strict=True)
            parts.append(Spans.of(names, ints(start), ints(end)))
        return Spans.join(parts)


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    with path.open("rb") as file:
        if file.read(15) != b"SQLite format 3":
            raise BadInput("not an SQLite database")
    # `immutable` takes no locks, which read-only and network file systems refuse, but it would ignore a pending log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as connection:
        yield Database(connection)
