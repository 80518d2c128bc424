"""Judges an attempt's devices by their readings. Only the failure of a device that the job uses is critical."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rlmonitor.alerts.devices.history import DeviceHistory
from rlmonitor.alerts.ledger import Ledger
from rlmonitor.schema.alerts import Alert, Severity
from rlmonitor.schema.hardware import Reading
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wording import duration
from rlmonitor.settings.alerts import AlertSettings

SOURCE = "hardware"
HOST_MEMORY, DEVICE_MEMORY = "hardware/host_memory_fraction", "hardware/device_memory_fraction"
_STEPS_WITHOUT = 3  # that training must take without a device, for its pause not to be a validation
_NAMED = 8


class HardwareJudge:
    def __init__(
        self, settings: AlertSettings, attempt: Attempt, ledger: Ledger, remembered: Sequence[DeviceHistory]
    ) -> None:
        self.devices = {(each.host, each.device): each for each in remembered}
        self._settings, self._attempt, self._ledger = settings, attempt, ledger
        self._now_ns = max((each.time_ns for each in remembered), default=0)
        self._fullest: dict[tuple[str, str], tuple[float, int]] = {}  # by key and host: a share, and when it is stale
        self._stepped: set[tuple[str, str]] = set()

    def take(self, readings: Sequence[Reading], *, notify: bool) -> None:
        hot_limit_ns = int(self._settings.thermal_throttling.seconds * 1e9)
        for reading in readings:
            self._now_ns = max(self._now_ns, reading.time_ns)
            for device in reading.devices:
                key = reading.host, device.device
                if key not in self.devices:
                    self.devices[key] = DeviceHistory(host=reading.host, device=device.device)
                if reading.time_ns > self.devices[key].time_ns:
                    self.devices[key].add(reading, device, self._attempt.step, hot_limit_ns)
            used = [each.values for each in reading.devices if self.devices[reading.host, each.device].in_use]
            self._note_memory(HOST_MEMORY, reading, [reading.values])
            self._note_memory(DEVICE_MEMORY, reading, used)
        present = [*self._lost(), *self._errors(), *self._hot(), *self._idle()]
        enabled = [alert for alert in present if getattr(self._settings, alert.name).enabled]
        self._ledger.reconcile(enabled, SOURCE, self._attempt.attempt, self._attempt.step, notify=notify)

    def fullest_since_last_step(self) -> dict[str, float]:
        """Memory swings within a step, and it is the peak that runs out."""
        fullest: dict[str, float] = {}
        for (key, _), (share, stale_ns) in self._fullest.items():
            if stale_ns > self._now_ns:
                fullest[key] = max(share, fullest.get(key, 0))
        self._stepped = set(self._fullest)
        return fullest

    def close_with_the_run(self) -> None:
        for alert in self._ledger.firing(SOURCE, self._attempt.attempt):
            self._ledger.resolve(alert, self._attempt.step, "run ended")

    def _note_memory(self, key: str, reading: Reading, parts: Sequence[dict[str, float]]) -> None:
        sized = (each for each in parts if each.get("memory_total_bytes") and "memory_used_bytes" in each)
        if shares := [each["memory_used_bytes"] / each["memory_total_bytes"] for each in sized]:
            place = key, reading.host
            peak = 0.0 if place in self._stepped else self._fullest.get(place, (0.0, 0))[0]
            self._fullest[place] = max(peak, *shares), reading.stale_ns
            self._stepped.discard(place)

    def _lost(self) -> Iterator[Alert]:
        for host, lost in _by_host([each for each in self.devices.values() if each.lost]):
            used = any(each.in_use for each in lost)
            note = "" if used else " This run has not been seen to use it."
            summary = f"The driver has lost {_name(lost)}.{note}"
            yield self._alert("device_lost", "critical" if used else "warning", host, lost, summary)

    def _errors(self) -> Iterator[Alert]:
        over_ns = self._now_ns - self._settings.device_error.quiet_seconds * 1e9
        for each in self.devices.values():
            if each.fault is not None and each.fault.time_ns < over_ns:
                each.fault = None
        # An NVLink error shows on all of a host's devices at once, and is one alert.
        for host, faulty in _by_host([each for each in self.devices.values() if each.fault]):
            faults = [(each.fault.fatal and each.in_use, each.fault.text, each) for each in faulty if each.fault]
            critical, text, _ = max(faults, key=lambda fault: fault[0])
            named = _name([each for _, own, each in faults if own == text])
            summary = f"{named[0].upper()}{named[1:]} {text}."
            yield self._alert("device_error", "critical" if critical else "warning", host, faulty, summary)

    def _hot(self) -> Iterator[Alert]:
        seconds, firing = self._settings.thermal_throttling.seconds, self._subjects("thermal_throttling")
        for host, warm in _by_host([each for each in self.devices.values() if each.hot_ns and self._is_ours(each)]):
            if hot := [each for each in warm if host in firing or each.hot_ns >= int(seconds * 1e9)]:
                summary = f"Heat has slowed {_name(hot)} for at least {duration(seconds)}."
                yield self._alert("thermal_throttling", "warning", host, hot, summary)

    def _idle(self) -> Iterator[Alert]:
        settings, step = self._settings.devices_idle, self._attempt.step or 0
        ours = [each for each in self.devices.values() if self._is_ours(each) and not each.lost]
        pauses = [
            (each.time_ns - since[0], step - since[1], each)
            for each in ours
            if (since := each.idle_since)
            and each.time_ns - since[0] >= max(settings.min_seconds * 1e9, settings.factor * each.longest_pause_ns)
        ]
        if len(pauses) < len(ours):  # a device that was emptied belonged to another job, which has ended
            pauses = [pause for pause in pauses if pause[1] >= _STEPS_WITHOUT and pause[2].holds_memory]
        if idle := [each for _, _, each in pauses]:
            lasted = duration(min(pause_ns for pause_ns, _, _ in pauses) * 1e-9)
            summary = f"The run is alive, but {_name(idle)} computed nothing for {lasted}."
            yield self._alert("devices_idle", "warning", "", idle, summary)

    def _is_ours(self, device: DeviceHistory) -> bool:
        return device.in_use and device.stale_ns > self._now_ns

    def _subjects(self, name: str) -> set[str]:
        return {alert.subject for alert in self._ledger.firing(SOURCE, self._attempt.attempt) if alert.name == name}

    def _alert(
        self, name: str, severity: Severity, subject: str, devices: Sequence[DeviceHistory], summary: str
    ) -> Alert:
        details = {"devices": [{"host": each.host, "device": each.device} for each in devices]}
        step = self._attempt.step
        return Alert(name=name, severity=severity, step=step, summary=summary, subject=subject, details=details)


def _by_host(devices: Sequence[DeviceHistory]) -> list[tuple[str, list[DeviceHistory]]]:
    hosts = defaultdict(list)
    for each in devices:
        hosts[each.host].append(each)
    return list(hosts.items())


def _name(devices: Sequence[DeviceHistory]) -> str:
    hosts = _by_host(devices)
    if len(devices) > _NAMED:
        return f"{len(devices)} devices on {hosts[0][0]}" + (f" and {len(hosts) - 1} more" if hosts[1:] else "")
    return " and ".join(
        f"device{'s' if own[1:] else ''} {', '.join(each.device for each in own)} on {host}" for host, own in hosts
    )
