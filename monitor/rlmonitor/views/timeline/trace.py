"""One phase with all that is nested in it. On an agent's lane, that is the whole trajectory."""

import numpy as np
from msgspec import Struct

from rlmonitor.schema.errors import NotFound
from rlmonitor.schema.runs import role_of
from rlmonitor.store.timeline import StoredPhase, Window
from rlmonitor.views.timeline.scan import Phases, join

AGENT = "agent"
_MOST_PHASES = 2_000


class Trace(Struct):
    phases: list[StoredPhase]  # by start, the outermost first
    omitted: int
    now_ns: int


def trace_of(phases: Phases, process: int, number: int, around: Window) -> Trace:
    """`around` is any stretch of time that overlaps the phase."""
    rows = phases.rows(around)
    by_id = {row[2]: row for row in rows[rows["sender"] == process].tolist()}
    if number not in by_id:
        raise NotFound(f"process {process} has no phase {number} at that time")
    start_ns, end_ns, root, parent, _, lane, _ = by_id.pop(number)
    while role_of(phases.lanes[lane]) == AGENT and parent in by_id and by_id[parent][5] == lane:
        start_ns, end_ns, root, parent, *_ = by_id.pop(parent)
    pieces = list(phases.pieces(Window(start_ns, end_ns)))
    own = join([piece.rows[piece.rows["sender"] == process] for piece in pieces])
    family = generation = np.array([root])
    while len(generation):
        generation = np.setdiff1d(own["id"][np.isin(own["parent"], generation)], family)
        family = np.append(family, generation)
    found = [
        phase
        for piece in pieces
        for phase in piece.describe(
            (piece.rows["sender"] == process) & np.isin(piece.rows["id"], family[:_MOST_PHASES])
        )
    ]
    found.sort(key=lambda phase: (phase.id != root, phase.start_ns, phase.id))
    return Trace(found, len(family[_MOST_PHASES:]), phases.now_ns)
