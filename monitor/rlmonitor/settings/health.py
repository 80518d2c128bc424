"""Settings of the detectors that read a run's steps."""

from rlmonitor.settings.section import Section, Switch


class HealthSettings(Section, frozen=True):
    reward_key: str | None = None  # by default, the catalogue picks it
    reward_collapse: Switch = Switch()
    nonfinite: Switch = Switch()
