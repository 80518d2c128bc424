"""The timeline: a lane for each role and rank, with its stages above what its device did."""

from collections import defaultdict
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from rlmonitor.profiles.results import Capture, Timeline, Track
from rlmonitor.profiles.units import shorten
from rlmonitor.profiles.writers.png.canvas import BLUE, GREY, INK, ORANGE, PASTELS, RED, picture, time_unit

LANE_INCHES, TALLEST_INCHES = 0.5, 40
LETTERS_ACROSS, SLICES_ACROSS = 140, 400
MOST_LABELS = 200
PARTS = {"compute": BLUE, "exposed communication": ORANGE, "idle": GREY}

Corners = list[tuple[float, float]]


def timeline(result: Timeline, file: BinaryIO) -> None:
    lanes: dict[str, list[Capture]] = defaultdict(list)
    for capture in result.captures:
        lanes[capture.label()].append(capture)
    drawn = [span for capture in result.captures for span in (capture.track, *capture.stages) if span]
    first = min(span.start_ns for span in drawn)
    length = max(max(span.end_ns for span in drawn) - first, 1)
    unit, unit_ns = time_unit(length)

    def at(time_ns: int) -> float:
        return (time_ns - result.start_ns) / unit_ns

    with picture(file, 1.3 + min(LANE_INCHES * len(lanes), TALLEST_INCHES)) as figure:
        if any(capture.track for capture in result.captures):
            axes, shares = figure.subplots(1, 2, sharey=True, width_ratios=[8, 1])
            _draw_shares(shares, list(lanes.values()))
            keys = [Patch(color=colour, label=name) for name, colour in PARTS.items()]
        else:
            axes, keys = figure.subplots(), []
        _draw_stages(axes, result, list(lanes), at, length)
        for lane, captures in enumerate(lanes.values()):
            for track in filter(None, (capture.track for capture in captures)):
                _draw_track(axes, track, lane, at, length)
        gaps = [gap for gap in result.gaps if gap.end_ns - gap.start_ns > length / 200]
        for gap in gaps:
            axes.axvspan(at(gap.start_ns), at(gap.end_ns), color="#fdf3dc", linewidth=0, zorder=0)
        keys += [Patch(color="#fdf3dc", label="no rank in a stage")] * bool(gaps)
        keys += [Patch(fill=False, edgecolor=RED, label="straggler")] * bool(result.stragglers)
        if keys:
            figure.legend(handles=keys, loc="outside upper right", ncols=len(keys))
        every = -(-len(lanes) // MOST_LABELS)
        axes.set_yticks(np.arange(len(lanes))[::every] + 0.5, [shorten(label, 48) for label in lanes][::every])
        axes.tick_params(axis="y", length=0)
        axes.set(
            xlim=(at(first), at(first + length)),
            ylim=(len(lanes), 0),
            xlabel=f"Time since the first capture began ({unit})",
        )


def _box(left: float, right: float, top: float, bottom: float) -> Corners:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _draw_stages(axes: Axes, result: Timeline, lanes: list[str], at: Callable[[int], float], length_ns: int) -> None:
    places = {label: lane for lane, label in enumerate(lanes)}
    slow = {(straggler.label(), straggler.start_ns) for straggler in result.stragglers}
    roomy = LANE_INCHES * len(lanes) <= TALLEST_INCHES
    colours: dict[str, str] = {}
    boxes, fills, outlines = [], [], []
    for capture in result.captures:
        top = places[capture.label()] + 0.08
        bottom = top + (0.36 if capture.track else 0.84)
        for stage in (stage for stage in capture.stages if stage.depth == 0):
            left, right = at(stage.start_ns), at(stage.end_ns)
            boxes.append(_box(left, right, top, bottom))
            fills.append(colours.setdefault(stage.name, PASTELS[len(colours) % len(PASTELS)]))
            if (capture.label(), stage.start_ns) in slow:
                outlines.append(_box(left, right, top, top + 0.84))
            letters = LETTERS_ACROSS * (stage.end_ns - stage.start_ns) // length_ns
            if roomy and letters >= 5:
                name = shorten(stage.name, letters)
                axes.text((left + right) / 2, (top + bottom) / 2, name, ha="center", va="center", size=7.5, color=INK)
    axes.add_collection(PolyCollection(boxes, facecolors=fills, edgecolors=fills, linewidths=0.4))
    axes.add_collection(PolyCollection(outlines, facecolors="none", edgecolors=RED, linewidths=1.3, zorder=5))


def _draw_track(axes: Axes, track: Track, lane: int, at: Callable[[int], float], length_ns: int) -> None:
    # Slices thinner than a few pixels are averaged, or they would look like noise.
    slices = min(max(SLICES_ACROSS * (track.end_ns - track.start_ns) // length_ns, 1), len(track.compute))
    bounds = np.linspace(0, len(track.compute), slices + 1).astype(int)
    edges = np.linspace(at(track.start_ns), at(track.end_ns), len(track.compute) + 1)[bounds].repeat(2)[1:-1]
    compute, communication = np.add.reduceat([track.compute, track.communication], bounds[:-1], axis=1) / np.diff(
        bounds
    )
    heights = np.full(slices, 100), compute + communication, compute
    floor = lane + 0.92
    outlines = [
        np.column_stack([[edges[0], *edges, edges[-1]], [floor, *(floor - 0.0045 * height.repeat(2)), floor]])
        for height in heights
    ]
    axes.add_collection(PolyCollection(outlines, facecolors=[GREY, ORANGE, BLUE], linewidths=0), autolim=False)


def _draw_shares(axes: Axes, lanes: list[list[Capture]]) -> None:
    boxes, fills = list[Corners](), list[str]()
    for lane, captures in enumerate(lanes):
        parts = np.sum([(c.compute_us, c.communication_us, c.idle_us) for c in captures], axis=0)
        edges = np.cumsum([0, *parts]) * 100 / (parts.sum() or 1)
        boxes += [_box(edges[part], edges[part + 1], lane + 0.2, lane + 0.8) for part in range(3)]
        fills += PARTS.values()
    axes.add_collection(PolyCollection(boxes, facecolors=fills, linewidths=0))
    axes.set(xlim=(0, 100), xticks=[0, 50, 100], xlabel="% of device time")
    axes.tick_params(axis="y", length=0)
