"""What belongs to the home and to no one run's file: silences, messages to deliver, and alerts without a run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection

from rlmonitor.store.database import ALERTS_TABLE, open_for_writing, translating_errors

_TABLES = f"""
CREATE TABLE silences (run TEXT, alert TEXT, until_ns INTEGER, PRIMARY KEY (run, alert));
CREATE TABLE messages (
    id TEXT NOT NULL, channel TEXT NOT NULL, queued_ns INTEGER NOT NULL, done INTEGER NOT NULL, record BLOB NOT NULL,
    UNIQUE (id, channel)
);
CREATE INDEX waiting_messages ON messages (channel) WHERE NOT done;
{ALERTS_TABLE}
"""


class Office:
    def __init__(self, path: Path) -> None:
        self._path, self._database, self._lock = path, open_for_writing(path, _TABLES), threading.RLock()

    @contextmanager
    def open(self) -> Iterator[Connection]:
        """Each statement is its own transaction."""
        with self._lock, translating_errors(self._path):
            yield self._database
