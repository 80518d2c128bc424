"""Settings of Prometheus, Alertmanager and Grafana: the `stack` section. docs/stack.md explains each."""

from typing import Annotated, Any

from msgspec import Meta

from rlmonitor.schema.targets import parse_address
from rlmonitor.settings.section import Port, Section

OUR_RECEIVER = "rlmonitor"
NO_RECEIVER = "rlmonitor-discard"

Verbatim = tuple[dict[str, Any], ...]  # entries in the program's own format, which the program checks


def _check_routes(routes: object, receivers: list[Any]) -> None:
    """Ours is not among `receivers`, so that no route can send our own alerts back to us."""
    if not isinstance(routes, list | tuple) or not all(isinstance(route, dict) for route in routes):
        raise ValueError("`routes` must be a list of routes")
    for route in routes:
        if "receiver" in route and route["receiver"] not in receivers:
            raise ValueError(f"a route names the receiver `{route['receiver']}`, which is not among `receivers`")
        _check_routes(route.get("routes") or (), receivers)


class ProgramSettings(Section, frozen=True):
    enabled: bool = True
    port: Port | None = None  # by default the usual one, or another if that is taken
    binary: str | None = None
    flags: tuple[str, ...] = ()
    version: Annotated[str, Meta(pattern=r"^v?\d[\w.+-]*\Z")] | None = None  # these three are for `install`
    url: str | None = None
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}\Z")] | None = None


class PrometheusSettings(ProgramSettings, frozen=True):
    retention: Annotated[str, Meta(pattern=r"^(\d+[ywdhm])+\Z")] = "30d"
    retention_size: Annotated[str, Meta(pattern=r"^\d+[KMGT]?B\Z")] | None = None
    external_labels: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    remote_write: Verbatim = ()
    scrape_configs: Verbatim = ()
    alertmanagers: Verbatim = ()  # the site's own, which get every alert too
    rule_files: tuple[str, ...] = ()


class AlertmanagerSettings(ProgramSettings, frozen=True):
    receivers: Verbatim = ()
    routes: Verbatim = ()  # without any, each receiver gets every alert
    extra: dict[str, Any] = {}  # noqa: RUF012 (other top-level keys, such as `global`)

    def __post_init__(self) -> None:
        names = [receiver.get("name") for receiver in self.receivers]
        if not all(isinstance(name, str) and name not in (OUR_RECEIVER, NO_RECEIVER) for name in names):
            raise ValueError(f"each of `receivers` needs a `name`, other than `{OUR_RECEIVER}`")
        if "route" in self.extra or "receivers" in self.extra:
            raise ValueError("give `routes` and `receivers` beside `extra`, not in it")
        _check_routes(self.routes, names)


class GrafanaSettings(ProgramSettings, frozen=True):
    homepath: str | None = None  # the folder with conf/ and public/; by default, found from the binary
    public_url: str | None = None


class ExporterSettings(Section, frozen=True):
    """Each field is the name of a scrape job."""

    dcgm: tuple[str, ...] = ()
    npu: tuple[str, ...] = ()
    node: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for address in (*self.dcgm, *self.npu, *self.node):
            parse_address(address)


class StackSettings(Section, frozen=True):
    scrape_seconds: Annotated[int, Meta(ge=1, le=120)] = 5
    data_dir: str = "stack/data"  # paths are relative to the home
    programs_dir: str = "programs"
    mirror: str | None = None  # a URL under which the archives lie, by their usual names
    exporters: ExporterSettings = ExporterSettings()
    prometheus: PrometheusSettings = PrometheusSettings()
    alertmanager: AlertmanagerSettings = AlertmanagerSettings()
    grafana: GrafanaSettings = GrafanaSettings()
