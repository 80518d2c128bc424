"""Settings of Prometheus, Alertmanager and Grafana: the `stack` section."""

from rlmonitor.settings.section import Section


class StackSettings(Section, frozen=True):
    scrape_seconds: int = 5
