"""Settings of hardware sampling, which a job reads, and of its alerts, which the server reads."""

from typing import Annotated

from msgspec import Meta

from rlmonitor.settings.section import Positive, Switch


class HardwareSettings(Switch, frozen=True):
    interval_seconds: Annotated[float, Meta(ge=0.05, le=3600)] = 5


class DeviceErrorSettings(Switch, frozen=True):
    quiet_seconds: Positive = 900  # without another error, after which the alert resolves


class ThermalSettings(Switch, frozen=True):
    seconds: Positive = 300


class IdleSettings(Switch, frozen=True):
    min_seconds: Positive = 900
    factor: Positive = 3  # times the longest pause from which the device has come back
