from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from rlmonitor.schema.wording import printable

TOP_ROWS = 10


def table(title: str, columns: str, rows: Iterable[Sequence[object]]) -> Iterator[RenderableType]:
    """`columns` is a list with commas, where `>` marks figures. Users' text is never read as markup."""
    heads = [
        Column(name[1:], justify="right", no_wrap=True) if name.startswith(">") else Column(name, overflow="fold")
        for name in columns.split(",")
    ]
    grid = Table(*heads, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        grid.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    if grid.row_count:
        yield from (Text(printable(title), style="bold"), grid, Text())
