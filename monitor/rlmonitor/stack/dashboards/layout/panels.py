"""How each kind of panel is drawn."""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import bargauge, common, prometheus, stat, statetimeline, table, timeseries, trend
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from rlmonitor.stack.dashboards.layout import fields
from rlmonitor.stack.dashboards.layout.fields import transformation
from rlmonitor.stack.dashboards.model import STORE, Bars, Chart, Column, Figure, Lanes, Panel, State, StepChart, Table

Drawn = timeseries.Panel | trend.Panel | stat.Panel | bargauge.Panel | statetimeline.Panel | table.Panel
_NEVER = 10**12  # milliseconds


def draw(panel: Panel) -> Drawn:
    drawn = _visualisation(panel)
    drawn.title(panel.title).description(panel.description).unit(panel.unit).no_value(panel.empty)
    drawn.datasource(fields.datasource(panel.source))
    for name, (legend, expression) in zip(ascii_uppercase, panel.queries.items(), strict=False):
        drawn.with_target(_query(panel, legend, expression).ref_id(name))
    if panel.links:
        drawn.data_links([fields.link(each) for each in panel.links])
    if isinstance(panel, Chart | StepChart) and panel.repeat:
        drawn.repeat(panel.repeat).repeat_direction("h").max_per_row(3)
    return drawn


def _visualisation(panel: Panel) -> Drawn:
    match panel:
        case Chart():
            return _chart(panel)
        case StepChart():
            return _step_chart()
        case Figure():
            return _figure(panel)
        case Bars():
            return _bars()
        case Lanes():
            return _lanes(panel)
        case Table():
            return _table(panel)
    raise NotImplementedError(type(panel))


def _query(panel: Panel, legend: str, expression: str) -> prometheus.Dataquery:
    query = prometheus.Dataquery().datasource(fields.datasource(panel.source)).expr(expression)
    if isinstance(panel, Table):
        return query.instant().format(PromQueryFormat.TABLE)
    # The store answers an instant query over a range with every change, where a range query would sample.
    instant = isinstance(panel, Figure | Bars) or (isinstance(panel, Lanes) and panel.source == STORE)
    return (query.instant() if instant else query.range()).legend_format(legend or panel.title)


def _legend(shown: bool = True) -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(shown)
    return legend.display_mode(options.LegendDisplayMode.LIST).placement(options.LegendPlacement.BOTTOM)


def _tooltip() -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING)


def _last_value() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["last"]).values(False)


def _chart(chart: Chart) -> timeseries.Panel:
    one_line = list(chart.queries) == [chart.title]
    drawn = timeseries.Panel().legend(_legend(not one_line)).tooltip(_tooltip())
    if chart.unit == "percentunit":
        drawn.axis_soft_min(0)
    if chart.stacked:
        drawn.stacking(common.StackingConfig().mode(options.StackingMode.NORMAL)).fill_opacity(40)
    return drawn


def _step_chart() -> trend.Panel:
    """The store gives the step as a time in seconds.

    Converting the time field's type would keep its interval, and Grafana would pad from step 1 to the present.
    """
    seconds = {"left": {"matcher": {"id": "byName", "options": "Time"}}, "operator": "/", "right": {"fixed": "1000"}}
    steps = [
        transformation("joinByField", byField="Time", mode="outer"),
        transformation("calculateField", mode="binary", alias="step", binary=seconds),
        transformation("organize", excludeByName={"Time": True}, indexByName={"step": 0}),
    ]
    drawn = trend.Panel().x_field("step").span_nulls(True).transformations(steps).legend(_legend()).tooltip(_tooltip())
    return drawn.override_by_name("step", fields.column_properties(Column()))


def _figure(figure: Figure) -> stat.Panel:
    drawn = stat.Panel().reduce_options(_last_value()).graph_mode(options.BigValueGraphMode.NONE)
    drawn.color_mode(options.BigValueColorMode.BACKGROUND if figure.states else options.BigValueColorMode.NONE)
    return drawn.mappings(fields.mappings(figure.states)).color_scheme(fields.one_colour("#8e8e8e"))


def _bars() -> bargauge.Panel:
    return (
        bargauge.Panel()
        .reduce_options(_last_value())
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .name_placement(options.BarGaugeNamePlacement.LEFT)
        .value_mode(options.BarGaugeValueMode.TEXT)
        .color_scheme(fields.one_colour("blue"))
        .min(0)
    )


def _lanes(lanes: Lanes) -> statetimeline.Panel:
    drawn = (
        statetimeline.Panel()
        .mappings(fields.mappings({0: State(" ", "transparent"), **lanes.states}))
        .color_scheme(fields.one_colour("blue"))
        .legend(_legend(bool(lanes.states)))
        .show_value(options.VisibilityMode.AUTO)
        .merge_values(True)
        .fill_opacity(90)
        .per_page(32 if lanes.source == STORE else 16)
    )
    # The store sends changes only. Grafana would cut off each state that outlasts the query's step.
    return drawn.insert_nulls(_NEVER) if lanes.source == STORE else drawn


def _table(rows: Table) -> table.Panel:
    # Grafana tells value columns apart only where there are several.
    names = [f"Value #{name}" for name in ascii_uppercase] if len(rows.queries) > 1 else ["Value"]
    headings = dict(zip(names, rows.queries, strict=False))
    organize = transformation(
        "organize",
        excludeByName={"Time": True} | {name: True for name, heading in headings.items() if not heading},
        indexByName={name: place for place, name in enumerate([*rows.labels, *headings])},
        renameByName={name: heading for name, heading in headings.items() if heading},
    )
    drawn = table.Panel().transformations([transformation("merge"), organize])
    drawn.sort_by([common.TableSortByFieldState().display_name(rows.sort_by).desc(rows.sort_by not in rows.labels)])
    for heading, column in rows.columns.items():
        drawn.override_by_name(heading, fields.column_properties(column))
    return drawn
