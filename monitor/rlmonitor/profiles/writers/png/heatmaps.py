"""Expert load: a heatmap of layers by experts for each step, role and rank, all on one scale."""

from typing import BinaryIO

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.ticker import MaxNLocator

from rlmonitor.profiles.results import Experts, Worker
from rlmonitor.profiles.units import shorten
from rlmonitor.profiles.writers.png.canvas import WIDTH, picture

MOST_HEATMAPS = 24
# The cold half is pale, since it is the hot experts that set a layer's time.
COLOURS = LinearSegmentedColormap.from_list("load", ["#9dbde0", "#d9e6f4", "#fafafa", "#f0803c", "#7a0c24"])


def experts(result: Experts, file: BinaryIO) -> None:
    heatmaps = sorted(sorted(result.heatmaps, key=lambda one: -one.worst_imbalance)[:MOST_HEATMAPS], key=Worker.order)
    columns = min(len(heatmaps), 2 if len(heatmaps) == 4 or max(len(one.tokens[0]) for one in heatmaps) > 64 else 3)
    rows = -(-len(heatmaps) // columns)
    height = min(max(0.07 * max(len(one.tokens) for one in heatmaps), 1.6), 4) + 1
    highest = max(2, *(one.worst_imbalance for one in heatmaps))
    scale = TwoSlopeNorm(vcenter=1, vmin=0, vmax=highest)
    with picture(file, rows * height + 0.8, WIDTH if columns > 1 else 9) as figure:
        for place, heatmap in enumerate(heatmaps, start=1):
            axes = figure.add_subplot(rows, columns, place)
            tokens = np.array(heatmap.tokens)
            mean = tokens.mean(axis=1, keepdims=True)
            load = np.divide(tokens, mean, out=np.full(tokens.shape, np.nan), where=mean > 0)
            image = axes.imshow(load, cmap=COLOURS, norm=scale, aspect="auto", interpolation="nearest")
            figures = f"imbalance: mean {heatmap.mean_imbalance:.2f}, worst {heatmap.worst_imbalance:.2f}"
            axes.set(title=f"{shorten(heatmap.title(), 50)}\n{figures}", xlabel="Expert", ylabel="Layer")
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        label = "Tokens over the layer's mean"
        ticks = [0, 0.5, 1, round((1 + highest) / 2, 1), np.floor(highest * 10) / 10]
        figure.colorbar(
            image, ax=figure.axes, label=label, ticks=ticks, shrink=min(1, 1.5 / rows), anchor=(0, 1), pad=0.02
        )
        remarks = [f"Read as {result.encoding}, but the dump is ambiguous: see --group-list."] * result.ambiguous
        if len(heatmaps) < len(result.heatmaps):
            remarks.append(f"The {len(heatmaps)} most uneven of {len(result.heatmaps)}; filters pick others.")
        figure.suptitle(" ".join(remarks), fontsize=10)
