"""The look that the pictures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import matplotlib
from matplotlib.figure import Figure

WIDTH = 14
DPI = 120
BLUE, ORANGE, GREY, RED, INK = "#2f6fb5", "#ef9a2d", "#e2e5e9", "#c62f3e", "#23272d"
PASTELS = ["#b7dcc0", "#d3c5ec", "#f3c6d3", "#b5dde3", "#e6dfa8", "#dcc3ae", "#c3cdea", "#cfe3a9", "#e8c1e8", "#c9d3d0"]


@contextmanager
def picture(file: BinaryIO, height: float, width: float = WIDTH) -> Iterator[Figure]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        matplotlib.rcdefaults()
        matplotlib.rc("text", parse_math=False, color=INK)  # a dollar sign in a name is a dollar sign
        matplotlib.rc("font", size=9)
        matplotlib.rc("axes", edgecolor="#9aa1a9", titlelocation="left", titlesize=10)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        matplotlib.rc("figure.constrained_layout", w_pad=0.1, h_pad=0.08)
        figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
        yield figure
        figure.savefig(file, format="png")


def time_unit(length_ns: int) -> tuple[str, float]:
    return next(((unit, ns) for unit, ns in (("s", 1e9), ("ms", 1e6)) if length_ns >= 2 * ns), ("µs", 1e3))
