"""How much of each bulky kind of record a run may keep: the `store` section."""

from rlmonitor.settings.section import Positive, Section


class StoreSettings(Section, frozen=True):
    phases_gib: Positive = 8
    readings_gib: Positive = 4
    rollouts_gib: Positive = 20
