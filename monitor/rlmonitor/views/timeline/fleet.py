"""Chooses what to show of many lanes: a summary of each role, and the lanes that differ from their peers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlmonitor.schema.runs import role_of
from rlmonitor.schema.wording import duration

MOST_LANES = 64
_SMALL_ROLE = 8  # lanes; such a role is shown in full
_OUTLIERS = 8  # of one role
_DEVIATIONS = 6  # median absolute ones
_LEAST_DIFFERENCE = 0.2  # of the median
_LEAST_SHARE = 0.02  # of a lane's usual time in its main phase


@dataclass
class Row:
    """One lane, or a role's."""

    title: str
    lanes: list[int]
    note: str = ""
    fleet: bool = False


def choose_rows(
    shown: Sequence[int], lanes: Sequence[str], kinds: Sequence[str], seconds: NDArray[np.float64]
) -> list[Row]:
    """`shown` are positions in `lanes`, and rows of `seconds`."""
    if len(shown) <= MOST_LANES:
        return [Row(lanes[lane], [lane]) for lane in shown]
    roles: dict[str, list[int]] = {}
    for lane in shown:
        roles.setdefault(role_of(lanes[lane]), []).append(lane)
    rows = []
    for role, members in roles.items():
        if len(members) <= _SMALL_ROLE:
            rows += [Row(lanes[lane], [lane]) for lane in members]
        else:
            rows.append(Row(role, members, f"{len(members):,} lanes", fleet=True))
            rows += [Row(lanes[members[at]], [members[at]], note) for at, note in outliers(seconds[members], kinds)]
    if len(rows) > MOST_LANES:
        rest = sorted({lane for row in rows[MOST_LANES - 1 :] for lane in row.lanes if not row.note or row.fleet})
        rows[MOST_LANES - 1 :] = [Row("others", rest, f"{len(rest):,} lanes", fleet=True)] if rest else []
    return rows


def outliers(seconds: NDArray[np.float64], kinds: Sequence[str]) -> list[tuple[int, str]]:
    """The rows that are furthest from the median in some phase, furthest first, each with how."""
    median = np.median(seconds, axis=0)
    distance = np.abs(seconds - median)
    least = np.maximum(_DEVIATIONS * np.median(distance, axis=0), _LEAST_DIFFERENCE * median)
    distance[distance <= np.maximum(least, _LEAST_SHARE * median.max())] = 0
    # A lane that is slow in one phase waits less in another, and the slowness is the news.
    distance[seconds < median] /= 2
    furthest, kind_of = distance.max(axis=1), distance.argmax(axis=1)
    found = []
    for row in np.argsort(-furthest, kind="stable")[: min(_OUTLIERS, np.count_nonzero(furthest))].tolist():
        kind = kind_of[row]
        found.append((row, f"{duration(seconds[row, kind])} in {kinds[kind]}, median {duration(median[kind])}"))
    return found
