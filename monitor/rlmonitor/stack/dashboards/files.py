"""The dashboard files, by name."""

from rlmonitor.stack.dashboards.boards import compare, engines, hardware, monitor, overview, runs, timeline, training
from rlmonitor.stack.dashboards.layout.page import render

BOARDS = [module.BOARD for module in (runs, overview, training, engines, hardware, timeline, compare, monitor)]


def generate() -> dict[str, str]:
    return {f"{board.name}.json": render(board) for board in BOARDS}
