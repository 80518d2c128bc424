"""Single records that a run keeps by name, such as its summary."""

from sqlite3 import Connection
from typing import TypeVar

import msgspec

Record = TypeVar("Record")
SUMMARY = "summary"


def start_of(attempt: int) -> str:
    return f"start/{attempt}"


def write_note(database: Connection, name: str, record: object) -> None:
    database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, msgspec.json.encode(record)))


def read_note(database: Connection, name: str, kind: type[Record]) -> Record | None:
    row = database.execute("SELECT record FROM notes WHERE name = ?", (name,)).fetchone()
    return msgspec.json.decode(row[0], type=kind) if row else None
