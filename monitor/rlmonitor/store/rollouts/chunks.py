"""Columns of all of a run's rollouts, so that filtering and sorting a million is a few operations on arrays.

The newest rows are read from the table itself, until they are enough for a chunk.
"""

from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlmonitor.store.rollouts.grams import Chunk, may_hold, write_grams
from rlmonitor.store.rollouts.rows import TEXT, searched_text

COLUMNS = {
    "chars": "<i4",
    "track": "<i4",
    "step": "<i8",
    **dict.fromkeys(("reward", "advantage", "length", "model_version"), "<f8"),  # NaN where there is none
    **dict.fromkeys(("task_id", "data_source", "group_name", "prompt_id"), "<i8"),  # marks
}
_CHUNK_ROWS = 4096
_CHUNK_CHARS = 4_000_000
_INDEXED_BYTES = 5_000_000  # in one chunk
_UNSETTLED = "FROM rollouts WHERE id > (SELECT coalesce(max(last), 0) FROM rollout_chunks) ORDER BY id"


def settle_chunks(database: Connection) -> None:
    while size := _full_chunk(database):
        texts = _texts_to_index(database, size)
        rows = database.execute(f"SELECT id, {', '.join(COLUMNS)} {_UNSETTLED} LIMIT ?", (len(texts) or 1,)).fetchall()
        chunk = write_grams(database, rows[-1][0], texts) if texts else _write_unindexed(database, rows[0][0])
        columns = zip(COLUMNS.items(), list(zip(*rows, strict=True))[1:], strict=True)
        cells = [(name, chunk.last, np.array(column, dtype).tobytes()) for (name, dtype), column in columns]
        database.executemany("INSERT INTO rollout_columns VALUES (?, ?, ?)", cells)
        database.execute("INSERT INTO rollout_chunks VALUES (?, ?, ?)", chunk)


def _full_chunk(database: Connection) -> int:
    chars = np.cumsum(database.execute(f"SELECT chars {_UNSETTLED} LIMIT {_CHUNK_ROWS}").fetchall())
    size = min(int(np.searchsorted(chars, _CHUNK_CHARS)) + 1, _CHUNK_ROWS)
    return size if size <= len(chars) else 0


def _texts_to_index(database: Connection, size: int) -> list[bytes]:
    """As many of the first as fit. Indexing takes some 30 bytes of memory for each byte."""
    texts, room = [], _INDEXED_BYTES
    for number, chars in database.execute(f"SELECT id, chars {_UNSETTLED} LIMIT ?", (size,)).fetchall():
        if chars > room:
            break
        cells = database.execute(f"SELECT {TEXT} FROM rollouts WHERE id = ?", (number,)).fetchone()
        text = searched_text(*cells).encode()
        if (room := room - len(text)) < 0:
            break
        texts.append(text)
    return texts


def _write_unindexed(database: Connection, number: int) -> Chunk:
    """A chunk of one rollout that is too long to index. It is in every slice, so no search rules it out."""
    chunk = write_grams(database, number, [b""])
    everywhere = b"\1" * chunk.band_slices
    database.execute("UPDATE rollout_grams SET cells = ? WHERE band >= ?", (everywhere, chunk.band(0)))
    return chunk


def read_column(database: Connection, name: str) -> NDArray[Any]:
    """The rollout with id 1 comes first."""
    settled = database.execute("SELECT cells FROM rollout_columns WHERE name = ? ORDER BY chunk", (name,))
    newest = np.array([cell for (cell,) in database.execute(f"SELECT {name} {_UNSETTLED}")], COLUMNS[name])
    return np.frombuffer(b"".join([*(cells for (cells,) in settled), newest.tobytes()]), COLUMNS[name])


def rule_out(database: Connection, chosen: NDArray[np.bool_], text: str) -> None:
    """Clears, in `chosen`, most rollouts that lack the text, and none that has it."""
    for chunk in map(Chunk._make, database.execute("SELECT last, size, gram_bits FROM rollout_chunks").fetchall()):
        if (own := chosen[chunk.last - chunk.size : chunk.last]).any():
            own &= may_hold(database, chunk, text.encode())
