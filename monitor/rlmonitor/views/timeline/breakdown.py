"""Where the time of one step went."""

import re
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rlmonitor.schema.records import DRIVER
from rlmonitor.schema.runs import role_of
from rlmonitor.store.phases import Rows
from rlmonitor.store.timeline import Window
from rlmonitor.views.timeline.scan import Phases
from rlmonitor.views.timeline.steps import STEP_PHASE
from rlmonitor.views.timeline.trace import AGENT

_GENERATION = re.compile("gen|rollout|traject|request|sampl|episode", re.IGNORECASE)
_TAIL_LEAST = 8  # phases
_LISTED = 8


class Share(Struct):
    name: str
    seconds: float  # in which at least one such phase was open


class Spread(Struct):
    """One phase over the lanes of one role."""

    role: str
    name: str
    lanes: int
    median_seconds: float
    slowest_lane: str
    slowest_seconds: float


class Tail(Struct):
    role: str
    name: str
    count: int
    median_seconds: float
    p90_seconds: float
    longest_seconds: float
    waiting_seconds: float  # from when nine in ten had ended until the last did


class Trajectory(Struct):
    lane: str
    name: str
    start: float  # Unix milliseconds
    end: float
    process: int
    id: int


class Breakdown(Struct, kw_only=True):
    lane: str | None  # whose phases the shares are
    shares: list[Share]
    outside_seconds: float  # in none of them
    spreads: list[Spread]
    tails: list[Tail]
    trajectories: list[Trajectory]  # the longest


def covered_ns(starts: NDArray[np.int64], ends: NDArray[np.int64]) -> int:
    """The length of the union of intervals."""
    starts, ends = np.sort(starts), np.sort(ends)
    return int((ends - np.maximum(starts, np.append(starts[:1], ends[:-1]))).sum())


def break_down(phases: Phases, window: Window) -> Breakdown:
    whole = phases.rows(window)
    whole = whole[(whole["end_ns"] > window.start_ns) & (whole["start_ns"] < window.end_ns)]
    rows = whole.copy()
    for edge in ("start_ns", "end_ns"):
        rows[edge] = rows[edge].clip(window.start_ns, window.end_ns)
    present = np.unique(rows["lane"]).tolist()
    lane = min(present, key=lambda each: (phases.lanes[each] != DRIVER, each), default=None)
    stages = _stages(rows[rows["lane"] == lane], phases, window)
    roles: dict[str, list[int]] = {}
    for each in present:
        roles.setdefault(role_of(phases.lanes[each]), []).append(each)
    spreads, tails = [], []
    for role, members in roles.items():
        for name, alike in _by_name(rows[np.isin(rows["lane"], members)], phases):
            spreads += _spread(role, name, alike, phases)
            tails += [_tail(role, name, alike)] if len(alike) >= _TAIL_LEAST and _GENERATION.search(name) else []
    shares = [(alike["start_ns"].min(), Share(name, _covered(alike))) for name, alike in _by_name(stages, phases)]
    return Breakdown(
        lane=None if lane is None else phases.lanes[lane],
        shares=[share for _, share in sorted(shares, key=lambda pair: pair[0])],
        outside_seconds=(window.end_ns - window.start_ns) * 1e-9 - _covered(stages),
        spreads=sorted(spreads, key=lambda each: each.median_seconds - each.slowest_seconds)[:_LISTED],
        tails=sorted(tails, key=lambda each: -each.longest_seconds)[:_LISTED],
        trajectories=_longest_trajectories(whole[np.isin(whole["lane"], roles.get(AGENT, []))], phases),
    )


def _covered(rows: Rows) -> float:
    return covered_ns(rows["start_ns"], rows["end_ns"]) * 1e-9


def _by_name(rows: Rows, phases: Phases) -> Iterator[tuple[str, Rows]]:
    return ((phases.names[name], rows[rows["name"] == name]) for name in np.unique(rows["name"]).tolist())


def _keys(rows: Rows, field: str) -> NDArray[np.int64]:
    """Ids are unique only within a process."""
    keys: NDArray[np.int64] = rows[field] ^ (rows["sender"].astype(np.int64) << 40)
    return keys


def _outermost(rows: Rows) -> Rows:
    return rows[~np.isin(_keys(rows, "parent"), _keys(rows, "id"))]


def _stages(rows: Rows, phases: Phases, window: Window) -> Rows:
    """The outermost phases, once those that only wrap the whole step are set aside."""
    fills = (rows["start_ns"] == window.start_ns) & (rows["end_ns"] == window.end_ns)
    wraps = fills & np.isin(_keys(rows, "id"), _keys(rows, "parent"))
    is_step = np.array([name == STEP_PHASE for name in phases.names], bool)[rows["name"]]
    return _outermost(rows[~(wraps | is_step)])


def _spread(role: str, name: str, rows: Rows, phases: Phases) -> list[Spread]:
    lanes, positions = np.unique(rows["lane"], return_inverse=True)
    if len(lanes) < 2:
        return []
    # Each lane is moved to a stretch of time of its own, so that one pass finds every lane's union.
    origin = rows["start_ns"].min()
    shift = positions * (rows["end_ns"].max() - origin + 1.0)
    starts, ends = np.sort(rows["start_ns"] - origin + shift), np.sort(rows["end_ns"] - origin + shift)
    seconds = np.bincount(np.sort(positions), ends - np.maximum(starts, np.append(0, ends[:-1]))) * 1e-9
    slowest = phases.lanes[lanes[seconds.argmax()]]
    return [Spread(role, name, len(lanes), float(np.median(seconds)), slowest, float(seconds.max()))]


def _tail(role: str, name: str, rows: Rows) -> Tail:
    median, high, longest = np.quantile((rows["end_ns"] - rows["start_ns"]) * 1e-9, [0.5, 0.9, 1]).tolist()
    before_last = (rows["end_ns"].max() - rows["end_ns"]) * 1e-9
    return Tail(role, name, len(rows), median, high, longest, float(np.quantile(before_last, 0.1, method="higher")))


def _longest_trajectories(rows: Rows, phases: Phases) -> list[Trajectory]:
    outer = _outermost(rows)
    longest = outer[np.argsort(outer["start_ns"] - outer["end_ns"], kind="stable")[:_LISTED]]
    return [
        Trajectory(phases.lanes[lane], phases.names[name], start / 1e6, end / 1e6, process, number)
        for start, end, number, _, process, lane, name in longest.tolist()
    ]
