"""The newest readings of each run's hosts and devices. Those that have gone stale are left out."""

import time
from collections.abc import Mapping, Sequence

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from rlmonitor.schema.hardware import QUANTITIES, Scope
from rlmonitor.server.open_run import OpenRun

_Families = dict[str, CounterMetricFamily | GaugeMetricFamily]


def families(runs: Sequence[OpenRun]) -> list[Metric]:
    hosts, devices = _empty("host", ["run", "host"]), _empty("device", ["run", "host", "device", "vendor"])
    now_ns = time.time_ns()
    for run in runs:
        for host, present in list(run.writer.readings.present.items()):
            if present.host.stale_ns > now_ns:
                _add(hosts, [run.name, host], present.host.values)
            for reading, device in present.devices.values():
                if reading.stale_ns > now_ns:
                    _add(devices, [run.name, host, device.device, device.vendor], device.values)
    return [*hosts.values(), *devices.values()]


def _empty(scope: Scope, labels: list[str]) -> _Families:
    return {
        name: (CounterMetricFamily if each.counter else GaugeMetricFamily)(
            f"rl_{scope}_{name}", each.help, labels=labels
        )
        for name, each in QUANTITIES[scope].items()
    }


def _add(known: _Families, labels: list[str], values: Mapping[str, float]) -> None:
    for name, value in values.items():
        if name in known:
            known[name].add_metric(labels, value)
