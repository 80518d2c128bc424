"""Finds a text in rollouts, whatever its case. The index only rules some out, so the rest are read."""

import re
from collections.abc import Iterator
from sqlite3 import Connection

import msgspec
import numpy as np
from numpy.typing import NDArray

from rlmonitor.store.rollouts.rows import TEXT, searched_text

Ids = NDArray[np.intp]
# SQLite's LIKE is quick, and settles most. It knows neither messages nor the cases of letters beyond ASCII.
_DOUBTFUL = rf"""
    SELECT id, {TEXT} FROM rollouts WHERE id IN (SELECT value FROM json_each(?1))
    AND NOT (response LIKE ?2 ESCAPE '\' OR prompt LIKE ?2 ESCAPE '\')
"""


def holding(database: Connection, ids: Ids, text: str) -> Ids:
    """Those of `ids` that have the text, in the same order."""
    pattern = "%" + re.sub(r"[\\%_]", r"\\\g<0>", text) + "%"
    doubtful = database.execute(_DOUBTFUL, (msgspec.json.encode(ids.tolist()).decode(), pattern))
    return ids[~np.isin(ids, [row[0] for row in doubtful if text not in searched_text(*row[1:])])]


def lowest(keys: NDArray[np.float64], count: int) -> NDArray[np.bool_]:
    """Marks what a stable sort would put first."""
    if not 0 < count < len(keys):
        return np.full(len(keys), count > 0)
    limit = np.partition(keys, count - 1)[count - 1]
    taken: NDArray[np.bool_] = keys < limit
    taken[np.flatnonzero(keys == limit)[: count - np.count_nonzero(taken)]] = True
    return taken


def in_order(ids: Ids, keys: NDArray[np.float64], first: int) -> Iterator[Ids]:
    """By rising key, then as given, in growing pieces: a page needs only the first few sorted."""
    size = max(first, 1)
    while size < len(ids) // 4:
        taken = lowest(keys, size)
        yield ids[taken][np.argsort(keys[taken], kind="stable")]
        ids, keys, size = ids[~taken], keys[~taken], 8 * size
    yield ids[np.argsort(keys, kind="stable")]
