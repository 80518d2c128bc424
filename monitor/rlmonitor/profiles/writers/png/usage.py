"""Memory: for each device, the curves, the lifetimes of the largest blocks, and the peak by operator."""

from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes

from rlmonitor.profiles.results import DeviceMemory, Memory
from rlmonitor.profiles.units import shorten, size
from rlmonitor.profiles.writers.png.canvas import BLUE, GREY, ORANGE, RED, picture, time_unit

MOST_DEVICES = 8
BLOCKS = 12
OPERATORS = 8


def memory(result: Memory, file: BinaryIO) -> None:
    highest = sorted(result.devices, key=lambda device: -device.peak_allocated_bytes)[:MOST_DEVICES]
    devices = [device for device in result.devices if any(device is one for one in highest)]
    with picture(file, 5 * len(devices)) as figure:
        if len(devices) < len(result.devices):
            figure.suptitle(f"The {len(devices)} highest peaks of {len(result.devices)}; --rank and --role pick others")
        grid = figure.add_gridspec(2 * len(devices), 2, width_ratios=[4, 1], height_ratios=[5, 4] * len(devices))
        for row, device in enumerate(devices):
            curves = figure.add_subplot(grid[2 * row, 0])
            _draw_curves(curves, device)
            _draw_blocks(figure.add_subplot(grid[2 * row + 1, 0], sharex=curves), device)
            _draw_peak(figure.add_subplot(grid[2 * row : 2 * row + 2, 1]), device)


def _at(device: DeviceMemory, time_ns: int) -> float:
    return (time_ns - device.start_ns) / time_unit(device.end_ns - device.start_ns)[1]


def _draw_curves(axes: Axes, device: DeviceMemory) -> None:
    top = max(device.peak_allocated_bytes, device.peak_reserved_bytes or 0, 1)
    unit, power = next(((unit, power) for unit, power in (("GiB", 30), ("MiB", 20)) if top >> power), ("KiB", 10))
    lines = ("reserved", device.reserved, ORANGE, "#fdf3e3"), ("allocated", device.allocated, BLUE, "#dce8f6")
    for name, curve, colour, tint in lines:
        if curve.bytes:
            times = [_at(device, time) for time in [*curve.time_ns, device.end_ns]]
            values = np.array([*curve.bytes, curve.bytes[-1]]) / 2**power
            axes.step(times, values, where="post", color=colour, linewidth=1.2, label=name)
            axes.fill_between(times, values, step="post", color=tint, linewidth=0)
    peak = _at(device, device.peak_ns), device.peak_allocated_bytes / 2**power
    axes.plot(*peak, "o", color=RED, markersize=5, clip_on=False, label=f"peak, {size(device.peak_allocated_bytes)}")
    axes.set(ylabel=unit, ylim=(0, 1.08 * top / 2**power), xlim=(0, _at(device, device.end_ns) or 1))
    axes.set_title(shorten(device.title(), 60), fontweight="bold")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, borderaxespad=0)
    axes.tick_params(labelbottom=False)


def _draw_blocks(axes: Axes, device: DeviceMemory) -> None:
    largest = device.blocks[:BLOCKS]
    for row, block in enumerate(largest):
        start, end = _at(device, block.allocated_ns or device.start_ns), _at(device, block.released_ns or device.end_ns)
        colour = BLUE if block.live_at_peak else "#9aa1a9"
        axes.barh(row, end - start, left=start, height=0.6, color=colour, edgecolor=colour, linewidth=0.8)
    axes.axvline(_at(device, device.peak_ns), color=RED, linewidth=0.8, linestyle="--")
    labels = [f"{shorten(block.operator, 28)}  {size(block.bytes)}" for block in largest]
    axes.set_yticks(range(len(largest)), labels, fontsize=7)
    unit = time_unit(device.end_ns - device.start_ns)[0]
    axes.set(ylim=(BLOCKS - 0.4, -0.6), xlabel=f"Time ({unit}). Bars: the largest blocks, in blue if live at the peak")
    axes.tick_params(axis="y", length=0)


def _draw_peak(axes: Axes, device: DeviceMemory) -> None:
    rows = [(one.operator, one.bytes, BLUE) for one in device.at_peak[:OPERATORS]]
    rows += [("in no recorded block", device.untracked_bytes, GREY)] * bool(device.untracked_bytes)
    for row, (name, count, colour) in enumerate(rows):
        axes.barh(row + 0.2, count, height=0.35, color=colour)
        axes.text(0, row - 0.05, f"{shorten(name, 28)}  {size(count)}", va="bottom", fontsize=8, in_layout=False)
    axes.set(title="Live at the peak", ylim=(OPERATORS + 0.6, -0.6), xlim=(0, None))
    axes.set_axis_off()
