"""The monitor's own health."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from prometheus_client import PROCESS_COLLECTOR, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from rlmonitor.schema.runs import State
from rlmonitor.server.monitor import Monitor


class OwnHealth(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._families = list(_families(monitor))
        self.names = {family.name for family in self._families}

    def collect(self) -> list[Metric]:
        return [family for family in self._families if family.samples]


def _families(monitor: Monitor) -> Iterator[Metric]:
    yield from PROCESS_COLLECTOR.collect()
    yield from monitor.traffic.registry.collect()
    runs = GaugeMetricFamily("rlmonitor_runs", "Runs in the store.", labels=["state"])
    states = Counter(summary.state for summary in monitor.summaries())
    for state in get_args(State):
        runs.add_metric([state], states[state])
    yield runs
    yield GaugeMetricFamily("rlmonitor_store_bytes", "Size of all runs' files.", monitor.store_bytes())
    with suppress(OSError):
        free = shutil.disk_usage(monitor.home.runs).free
        yield GaugeMetricFamily("rlmonitor_disk_free_bytes", "Free space on the store's disk.", free)
    notifier = monitor.desk.notifier
    sent = CounterMetricFamily("rlmonitor_notifications", "Tries to deliver a notification.", labels=["outcome"])
    for outcome, count in notifier.outcomes.items():
        sent.add_metric([outcome], count)
    yield sent
    yield GaugeMetricFamily("rlmonitor_notifications_pending", "Notifications not yet delivered.", notifier.pending())
