from bisect import bisect_left
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from rlmonitor.profiles.results import Experts, Heatmap
from rlmonitor.profiles.terminal.table import TOP_ROWS, table

SHADES, SHADE_LIMITS = "·░▒▓█", [0, 1.25, 2, 3]
HEATMAP_ROWS, HEATMAP_COLUMNS = 64, 64


def experts(result: Experts) -> Iterator[RenderableType]:
    yield from table(
        f"Expert load, read as {result.encoding} (imbalance is a layer's busiest expert over its mean)",
        "Dump,>Layers,>Experts,>Mean imbalance,>Worst,>Unused",
        (
            (
                *(heatmap.title(), len(heatmap.tokens), len(heatmap.tokens[0])),
                *(f"{heatmap.mean_imbalance:.2f}", f"{heatmap.worst_imbalance:.2f}", f"{heatmap.unused_share:.0%}"),
            )
            for heatmap in result.heatmaps
        ),
    )
    hottest = sorted(((h, cell) for h in result.heatmaps for cell in h.hottest), key=lambda pair: -pair[1].times_mean)
    yield from table(
        "Hottest experts",
        "Dump,>Layer,>Expert,>Tokens,>Times the mean",
        ((h.title(), c.layer, c.expert, f"{c.tokens:,}", f"{c.times_mean:.2f}") for h, c in hottest[:TOP_ROWS]),
    )
    worst = max(result.heatmaps, key=lambda heatmap: heatmap.worst_imbalance)
    key = "· unused, ░ up to 1.25 times the mean, ▒ 2, ▓ 3, █ more"
    yield from table(f"Most uneven: {worst.title()}", ">Layer,>Worst,Experts", _shaded_rows(worst))
    yield Text(key, style="dim")


def _shaded_rows(heatmap: Heatmap) -> Iterator[Sequence[object]]:
    """Where experts outnumber the columns, a cell shows the busiest of its neighbours."""
    for layer, tokens in enumerate(heatmap.tokens[:HEATMAP_ROWS]):
        together, mean = -(-len(tokens) // HEATMAP_COLUMNS), sum(tokens) / len(tokens) or 1
        cells = [max(tokens[first : first + together]) / mean for first in range(0, len(tokens), together)]
        yield layer, f"{heatmap.imbalance[layer]:.2f}", "".join(SHADES[bisect_left(SHADE_LIMITS, c)] for c in cells)
