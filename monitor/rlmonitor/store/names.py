"""Keys, lanes and phase names are stored once, and referred to by small numbers."""

from sqlite3 import Connection
from typing import Literal

from rlmonitor.schema import limits

Kind = Literal["key", "lane", "phase"]
_LIMITS: dict[Kind, int] = {"key": limits.KEYS, "lane": limits.LANES, "phase": limits.PHASE_NAMES}


class Names:
    def __init__(self, database: Connection, kind: Kind) -> None:
        self._database, self._kind = database, kind
        self.names: list[str] = [
            name for (name,) in database.execute("SELECT name FROM names WHERE kind = ? ORDER BY id", (kind,))
        ]
        self.ids = {name: number for number, name in enumerate(self.names)}

    def enrol(self, name: str) -> int | None:
        """None once the run has as many as it may."""
        if name not in self.ids and len(self.names) < _LIMITS[self._kind]:
            self._database.execute("INSERT INTO names VALUES (?, ?, ?)", (self._kind, len(self.names), name))
            self.ids[name] = len(self.names)
            self.names.append(name)
        return self.ids.get(name)
