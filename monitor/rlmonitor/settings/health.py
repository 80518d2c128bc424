"""Settings of the detectors that read a run's steps. docs/training-health.md explains each."""

from math import isnan
from typing import Annotated

from msgspec import Meta

from rlmonitor.schema.alerts import Severity
from rlmonitor.settings.section import Positive, Section, Switch

Share = Annotated[float, Meta(gt=0, lt=1)]
Rows = Annotated[int, Meta(ge=1, le=1000)]
Stretch = Annotated[int, Meta(ge=2, le=200)]


class CollapseSettings(Switch, frozen=True):
    score: Positive = 5  # standard errors, early in a run and when no other signal has moved
    share: Share = 0.25  # of the range between the run's best and worst stretches


class NonfiniteSettings(Switch, frozen=True):
    rows: Rows = 2  # in a row, to be critical


class InstabilitySettings(Switch, frozen=True):
    signals: Annotated[int, Meta(ge=1, le=4)] = 2  # that must move together


class NoSignalSettings(Switch, frozen=True):
    rows: Stretch = 20


class SourceSettings(Switch, frozen=True):
    rows: Stretch = 4  # the fewest with one reward


class LevelSettings(Switch, frozen=True):
    limit: Positive | None = None
    rise: Positive | None = None  # above the lowest level so far


class DivergenceSettings(Switch, frozen=True):
    deviations: Positive = 4  # of one point's noise
    share: Share = 0.25  # of the range between the score's best and worst stretches


class SlowStepsSettings(Switch, frozen=True):
    ratio: Annotated[float, Meta(gt=1)] = 1.5
    min_seconds: Positive = 1  # that a step must have lost


class MemorySettings(Switch, frozen=True):
    hours: Positive = 12  # warn when less is left
    steps: Positive = 500  # the same, where the time of a step is unknown
    host_gib: Positive | None = None  # capacities, for keys that are logged in GiB
    device_gib: Positive | None = None


class Rule(Section, frozen=True, kw_only=True):
    key: Annotated[str, Meta(min_length=1)]  # `*` stands for any text
    above: float | None = None
    below: float | None = None
    rows: Rows = 1  # in a row, to fire and to resolve
    severity: Severity = "warning"
    name: Annotated[str, Meta(pattern=r"^[A-Za-z][\w-]*\Z", max_length=100)] = "threshold"

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.above, self.below) if bound is not None]
        if not bounds or any(map(isnan, bounds)):
            raise ValueError(f"the rule on `{self.key}` needs a number for `above` or `below`")
        if len(bounds) == 2 and bounds[0] < bounds[1]:
            raise ValueError(f"the rule on `{self.key}` would always fire: `above` is less than `below`")


class HealthSettings(Section, frozen=True):
    reward_key: str | None = None  # by default, the catalogue picks it
    reward_collapse: CollapseSettings = CollapseSettings()
    nonfinite: NonfiniteSettings = NonfiniteSettings()
    instability: InstabilitySettings = InstabilitySettings()
    no_learning_signal: NoSignalSettings = NoSignalSettings()
    sampler_mismatch: LevelSettings = LevelSettings(limit=0.01)
    stale_rollouts: LevelSettings = LevelSettings(limit=4)
    rising_truncation: LevelSettings = LevelSettings(rise=0.2)
    degenerate_repetition: LevelSettings = LevelSettings(limit=0.7, rise=0.3)
    validation_drop: DivergenceSettings = DivergenceSettings()
    component_divergence: DivergenceSettings = DivergenceSettings()
    source_reward_constant: SourceSettings = SourceSettings()
    slow_steps: SlowStepsSettings = SlowStepsSettings()
    memory_exhaustion: MemorySettings = MemorySettings()
    rules: tuple[Rule, ...] = ()
