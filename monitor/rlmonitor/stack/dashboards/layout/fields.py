"""The small parts that panels share."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.common import DataSourceRef

from rlmonitor.stack.dashboards.model import Column, Link, State


def datasource(uid: str) -> DataSourceRef:
    return DataSourceRef(type_val="prometheus", uid=uid)


def link(target: Link) -> dashboard.DashboardLink:
    leaves_grafana = not target.url.startswith("/")
    return dashboard.DashboardLink(target.title).url(target.url).target_blank(leaves_grafana)


def mappings(states: Mapping[int, State]) -> list[models.ValueMapping]:
    shown = {
        str(code): models.ValueMappingResult(text=state.text, color=state.colour, index=index)
        for index, (code, state) in enumerate(states.items())
    }
    return [models.ValueMap(shown)] if shown else []


def one_colour(colour: str) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color(colour)


def transformation(name: str, **options: object) -> models.DataTransformerConfig:
    return models.DataTransformerConfig(id_val=name, options=options)


def column_properties(column: Column) -> list[models.DynamicConfigValue]:
    properties: dict[str, object] = {"unit": column.unit}
    if column.states:
        properties |= {"mappings": mappings(column.states), "custom.cellOptions": {"type": "color-text"}}
    if column.links:
        properties["links"] = [link(each).build() for each in column.links]
    return [models.DynamicConfigValue(name, value) for name, value in properties.items()]
