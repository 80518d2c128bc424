"""Settings of all detectors: the `alerts` section."""

from rlmonitor.settings.hardware import DeviceErrorSettings, IdleSettings, ThermalSettings
from rlmonitor.settings.health import HealthSettings
from rlmonitor.settings.section import Positive, Switch


class StallSettings(Switch, frozen=True):
    min_seconds: Positive = 120  # no learned deadline is shorter
    factor: Positive = 4  # times a phase's slowest recent duration
    unknown_warning_seconds: Positive = 1800  # for a phase with no history
    unknown_critical_seconds: Positive = 3600


class LostSettings(Switch, frozen=True):
    warning_seconds: Positive = 90  # of silence
    silence_seconds: Positive = 300
    reconnect_seconds: Positive = 20  # for a collector whose connection closed


class StragglerSettings(Switch, frozen=True):
    ratio: Positive = 1.5  # to the median of its peers


class AlertSettings(HealthSettings, frozen=True):
    notify: bool = True
    stall: StallSettings = StallSettings()
    run_lost: LostSettings = LostSettings()
    run_failed: Switch = Switch()
    process_died: Switch = Switch()
    straggler: StragglerSettings = StragglerSettings()
    device_lost: Switch = Switch()
    device_error: DeviceErrorSettings = DeviceErrorSettings()
    thermal_throttling: ThermalSettings = ThermalSettings()
    devices_idle: IdleSettings = IdleSettings()
