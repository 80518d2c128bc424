"""Every role and rank on one clock."""

from functools import partial
from pathlib import Path

from rlmonitor.profiles.batch import Runner, nothing_found
from rlmonitor.profiles.breakdown import summarise
from rlmonitor.profiles.cluster import find_gaps, find_stragglers
from rlmonitor.profiles.discovery import discover, name_under
from rlmonitor.profiles.results import Capture, Timeline
from rlmonitor.profiles.sources import EVERYTHING, Selection, Source

DETAIL_IN_ALL = 20_000
LEAST_DETAIL, MOST_DETAIL = 20, 500


def analyse_timeline(path: Path, selection: Selection = EVERYTHING, runner: Runner | None = None) -> Timeline:
    found = discover(path)
    sources = [source for source in found.sources if source.timeline and selection.may_have(source)]
    detail = min(max(DETAIL_IN_ALL // max(len(sources), 1), LEAST_DETAIL), MOST_DETAIL)
    read, skipped = (runner or Runner()).read(found, sources, partial(read_captures, root=found.root, detail=detail))
    captures = [capture for _, some in read for capture in some if selection.has(capture)]
    if not captures:
        raise nothing_found(found, "readable traces", skipped, filtered=selection != EVERYTHING)
    notes = _share_clock(captures)
    if hostbound := sum(not capture.device_us for capture in captures):
        notes.append(f"{hostbound} of {len(captures)} captures recorded no device activity, so they have only stages.")
    began: dict[str, int] = {}
    for capture in sorted(captures, key=lambda capture: capture.start_ns):
        began.setdefault(capture.role, len(began))
    captures.sort(key=lambda capture: (began[capture.role], capture.rank or 0, capture.device or "", capture.start_ns))
    return Timeline(
        start_ns=min(capture.start_ns for capture in captures),
        end_ns=max(capture.end_ns for capture in captures),
        captures=captures,
        stragglers=find_stragglers(captures),
        gaps=find_gaps(captures),
        skipped=skipped,
        notes=notes,
    )


def read_captures(source: Source, *, root: Path, detail: int) -> list[Capture]:
    assert source.timeline
    path = name_under(root, source.path)
    return [summarise(one, path=path, format_name=source.format, detail=detail) for one in source.timeline(source)]


def _share_clock(captures: list[Capture]) -> list[str]:
    """Captures with no wall time can't be placed among the others, so they are moved to begin with them."""
    unplaced = [capture for capture in captures if capture.clock == "host"]
    if not unplaced:
        return []
    note = f"{len(unplaced)} of {len(captures)} captures have only their host's clock, which can't align two hosts."
    if len(unplaced) == len(captures):
        return [note]
    origin = min(capture.start_ns for capture in captures if capture.clock == "epoch")
    shift = origin - min(capture.start_ns for capture in unplaced)
    for capture in unplaced:
        for span in filter(None, (capture, capture.track, *capture.stages)):
            span.start_ns += shift
            span.end_ns += shift
    return [f"{note} They are drawn from the start of the others."]
