"""Where alerts are sent: the `notify` section. Its URLs are secrets."""

from rlmonitor.schema.alerts import Severity
from rlmonitor.settings.section import Positive, Section


class NotifySettings(Section, frozen=True):
    urls: str | list[str] = ""  # for Apprise: Slack, Feishu, DingTalk, WeCom, email and more
    webhooks: str | list[str] = ""  # each gets plain JSON
    min_severity: Severity = "critical"
    resolved: bool = True  # also say when an alert is over
    heartbeat_url: str | None = None  # fetched regularly, for a service that notices when that stops
    heartbeat_seconds: Positive = 60
