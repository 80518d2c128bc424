"""`/metrics`: families are built at each scrape, from the runs that are open."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.registry import Collector

from rlmonitor.server.exporter import hardware, own_health, phases, runs, user_metrics
from rlmonitor.server.monitor import Monitor


class Exporter(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        open_runs = self._monitor.open_runs()
        silences = self._monitor.desk.silences
        own = [*runs.families(open_runs, silences), *phases.families(open_runs), *own_health.families(self._monitor)]
        own += hardware.families(open_runs)
        yield from (family for family in own if family.samples)
        yield from user_metrics.families(open_runs, {family.name for family in own})
