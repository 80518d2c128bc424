"""What the detectors of one run share."""

from rlmonitor.alerts.health.series import Series
from rlmonitor.schema.alerts import Alert
from rlmonitor.settings.health import HealthSettings


class RunState:
    def __init__(self, settings: HealthSettings) -> None:
        self.settings = settings
        self.series: dict[str, Series] = {}  # by key
        self.signals: dict[str, Series] = {}  # by the signal's name, the series that carries it best
        self.clock = Series("", "step_seconds")  # seconds a step, from the times of the rows
        self.firing: dict[tuple[str, str], Alert] = {}  # by name and subject
        self.alerts: list[Alert] = []

        # Of the row being judged.
        self.step = 0
        self.broken: list[Series] = []  # got NaN or infinity
        self.changed: list[Alert] = []

    @property
    def failing(self) -> bool:
        """Whether a critical alert already tells the story, so that its symptoms need no warnings of their own."""
        return any(
            (alert := self.firing.get((name, ""))) and alert.severity == "critical"
            for name in ("reward_collapse", "nonfinite")
        )

    @property
    def step_seconds(self) -> Series:
        return self.signals.get("step_seconds", self.clock)

    def last_step_before(self, step: int, series: Series) -> int | None:
        """A series of validations has few rows, so the reward's are used where it has a later one."""
        earlier = [
            candidate.steps[index - 1]
            for candidate in (series, self.signals.get("reward", series))
            if (index := candidate.index(step))
        ]
        return max(earlier, default=None)
