"""All settings. docs/settings.md explains each."""

from rlmonitor.settings.alerts import AlertSettings
from rlmonitor.settings.hardware import HardwareSettings
from rlmonitor.settings.notify import NotifySettings
from rlmonitor.settings.otlp import OtlpSettings
from rlmonitor.settings.rollouts import RolloutSettings
from rlmonitor.settings.section import Port, Positive, Section
from rlmonitor.settings.stack import StackSettings
from rlmonitor.settings.store import StoreSettings


class ClientSettings(Section, frozen=True):
    finish_seconds: Positive = 20  # the longest that `finish` waits
    spool_mib: Positive = 2048  # for each job


class Settings(Section, frozen=True):
    url: str | None = None  # where jobs and commands find the server
    host: str = "127.0.0.1"
    port: Port = 8642
    public_url: str | None = None  # for links that people follow, where it differs
    linger_seconds: Positive = 300  # how long an ended run stays on /metrics
    client: ClientSettings = ClientSettings()
    store: StoreSettings = StoreSettings()
    alerts: AlertSettings = AlertSettings()
    notify: NotifySettings = NotifySettings()
    rollouts: RolloutSettings = RolloutSettings()
    hardware: HardwareSettings = HardwareSettings()
    otlp: OtlpSettings = OtlpSettings()
    stack: StackSettings = StackSettings()
