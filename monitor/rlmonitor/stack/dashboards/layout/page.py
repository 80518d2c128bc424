"""A whole dashboard: its variables, links and annotations, and where each panel stands."""

import itertools
import json
from collections.abc import Iterator, Sequence

from grafana_foundation_sdk.builders import dashboard, prometheus
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.layout.fields import datasource, link
from rlmonitor.stack.dashboards.layout.panels import Drawn, draw
from rlmonitor.stack.dashboards.model import PROMETHEUS, STORE, Board, Figure, Lanes, Panel, Variable

_WIDTH = 24
_TAG = "rlmonitor"


def render(board: Board) -> str:
    page = (
        dashboard.Dashboard(board.title)
        .uid(board.uid)
        .description(board.description)
        .tags([_TAG])
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .time(f"now-{board.span}", "now")
        .refresh(board.refresh)
        .variables([_variable(each) for each in board.variables])
        .annotations([_alerts(board, "critical", "red"), _alerts(board, "warning", "orange")])
        .links([_other_boards(board), *map(link, board.links)])
    )
    numbers, top = itertools.count(1), 0
    for section in board.sections:
        row = dashboard.Row(section.title).collapsed(section.collapsed)
        if section.title:
            row.id(next(numbers)).grid_pos(models.GridPos(h=1, w=_WIDTH, x=0, y=top))
            top += 1
        panels = [panel.id(next(numbers)) for panel in _place(section.lines, top)]
        # A collapsed row holds its panels, and takes one line. An open row is followed by them.
        for panel in panels if section.collapsed else ():
            row.with_panel(panel)
        if section.title:
            page.with_row(row)
        if not section.collapsed:
            top += sum(map(_height, section.lines))
            for panel in panels:
                page.with_panel(panel)
    built = json.loads(json.dumps(page.build(), cls=JSONEncoder), object_hook=_without_sdk_defaults)
    return json.dumps(built, indent=1, ensure_ascii=False) + "\n"


def _without_sdk_defaults(part: dict[str, object]) -> dict[str, object]:
    """Two can't be unset: one hides links and switches in a menu, and a table's `footer` has left Grafana's schema."""
    return {name: value for name, value in part.items() if value != "inControlsMenu" and name != "footer"}


def _place(lines: Sequence[Sequence[Panel]], top: int) -> Iterator[Drawn]:
    for line in lines:
        shares = [0, *itertools.accumulate(panel.share for panel in line)]
        edges = [_WIDTH * share // shares[-1] for share in shares]
        for panel, (left, right) in zip(line, itertools.pairwise(edges), strict=True):
            yield draw(panel).grid_pos(models.GridPos(h=_height(line), w=right - left, x=left, y=top))
        top += _height(line)


def _height(line: Sequence[Panel]) -> int:
    if isinstance(line[0], Lanes) and line[0].source == STORE:
        return 14
    return 3 if isinstance(line[0], Figure) else 8


def _variable(variable: Variable) -> dashboard.QueryVariable:
    query = f"label_values({variable.selector}, {variable.label or variable.name})"
    built = (
        dashboard.QueryVariable(variable.name)
        .datasource(datasource(variable.source))
        .query(query)
        .definition(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.NATURAL_ASC)
        .multi(variable.many)
    )
    if variable.everything:
        built.include_all(True).all_value(".*").current(models.VariableOption(text="All", value="$__all"))
    return built


def _alerts(board: Board, severity: str, colour: str) -> dashboard.AnnotationQuery:
    firing = shared.firing(f'{board.alerts_of}, severity="{severity}"')
    return (
        dashboard.AnnotationQuery()
        .name(f"{severity.capitalize()} alerts")
        .datasource(datasource(PROMETHEUS))
        .enable(True)
        .icon_color(colour)
        .target(prometheus.Dataquery().ref_id("alerts").expr(firing).interval("5s"))
        .title_format("{{alert}}")
        .tag_keys("run")
    )


def _other_boards(board: Board) -> dashboard.DashboardLink:
    return (
        dashboard.DashboardLink("Dashboards")
        .type(models.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .as_dropdown(True)
        .include_vars(not board.variables[0].many)  # All is no choice where one run is shown
        .keep_time(True)
    )
