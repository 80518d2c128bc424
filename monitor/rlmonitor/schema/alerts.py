"""An alert, as detectors raise it and as the API, the store and `check --json` show it."""

from typing import Any, Literal

from msgspec import Struct

from rlmonitor.schema.wording import printable

Severity = Literal["critical", "warning"]
FORWARDED_ALERT = "RlmonitorAlert"  # the name of all ours in Prometheus, on their way to a site's Alertmanager


class SignalMove(Struct, kw_only=True):
    """A signal that left its usual level around an alert."""

    signal: str
    key: str
    step: int
    before: float
    after: float


class Alert(Struct, kw_only=True):
    name: str
    severity: Severity
    step: int | None  # at which it fired
    resolved_step: int | None = None
    summary: str
    subject: str = ""  # tells apart alerts of one name that fire together: a lane, a key, a device
    firing: bool = True
    onset_step: int | None = None
    last_healthy_step: int | None = None
    keys: list[str] = []  # the series that are its evidence
    moved: list[SignalMove] = []  # in the order that they moved
    details: dict[str, Any] = {}
    runbook: str = ""

    # Filled in by the server.
    id: str = ""
    source: str = ""  # the part that raised it, and that resolves it
    run: str = ""
    attempt: int = 0
    fired_ns: int | None = None
    resolved_ns: int | None = None
    ending: str = ""  # why it stopped firing: recovered, escalated, run ended or new attempt
    notify: bool = True  # false for old data, and for runs that asked for quiet
    silenced: bool = False

    def __post_init__(self) -> None:
        self.runbook = self.runbook or f"/runbooks#{self.name}"

    def headline(self, *, firing: bool) -> str:
        """`firing` is given, since an alert that has come and gone is still announced as both."""
        state = self.severity.upper() if firing else f"OVER ({self.ending})"
        return f"{state} {self.name} in {self.run or 'rlmonitor'}"

    def line(self) -> str:
        """For a terminal or a log."""
        return printable(f"{self.headline(firing=self.firing)}: {self.summary}")

    def resolve(self, step: int | None) -> None:
        self.firing = False
        self.resolved_step = step
