"""The newest readings of each run's hosts and devices. Those that have gone stale are left out."""

import time
from collections.abc import Mapping, Sequence

from rlmonitor.schema.hardware import QUANTITIES, Scope
from rlmonitor.server.exporter.text import Family, label_text
from rlmonitor.server.open_run import OpenRun


def families(runs: Sequence[OpenRun]) -> list[Family]:
    hosts, devices = _empty("host"), _empty("device")
    now_ns = time.time_ns()
    for run in runs:
        for host, present in list(run.writer.readings.present.items()):
            place = {"run": run.name, "host": host}
            if present.host.stale_ns > now_ns:
                _add(hosts, place, present.host.values)
            for reading, device in present.devices.values():
                if reading.stale_ns > now_ns:
                    _add(devices, {**place, "device": device.device, "vendor": device.vendor}, device.values)
    return [*hosts.values(), *devices.values()]


def _empty(scope: Scope) -> dict[str, Family]:
    return {
        name: Family("counter" if each.counter else "gauge", f"rl_{scope}_{name}", each.help)
        for name, each in QUANTITIES[scope].items()
    }


def _add(known: Mapping[str, Family], labels: Mapping[str, str], values: Mapping[str, float]) -> None:
    text = label_text(labels)
    for name, value in values.items():
        if name in known:
            known[name].add_line(text, value)
