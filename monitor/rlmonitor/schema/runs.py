"""Runs and their attempts, as the store keeps them and the API shows them."""

from typing import Literal

from msgspec import Struct

from rlmonitor.schema.records import End, Process, Target

State = Literal["running", "finished", "failed", "lost"]


class PhaseTotal(Struct, array_like=True):
    seconds: float = 0.0
    count: int = 0
    errors: int = 0


class Attempt(Struct, kw_only=True):
    attempt: int  # its id within the run
    started_ns: int  # orders the attempts
    heard_ns: int  # the time of its newest record
    state: State = "running"
    end: End | None = None
    lost_because: str = ""
    watched: bool = False  # it has reported live, and not only through a spool or an import
    group: str | None = None
    leader: Process | None = None
    leader_job: str = ""
    first_step: int | None = None
    step: int | None = None  # the highest
    first_step_ns: int = 0
    step_ns: int = 0  # of the highest
    logged_ns: int = 0  # of the latest, which differs where steps start again
    total_steps: int | None = None
    other_failure: End | None = None  # of a rank that does not end the run
    dropped: dict[str, int] = {}
    targets: list[Target] = []
    phase_totals: dict[str, dict[str, PhaseTotal]] = {}  # by the role of the lane, then by name


class RunSummary(Struct, kw_only=True):
    """A run's row in the list. Where attempts differ, it shows the newest."""

    run: str
    state: State = "running"
    step: int | None = None
    dropped: int = 0
    dropped_by_reason: dict[str, int] = {}
    attempts: int = 0
    started_ns: int = 0
    heard_ns: int = 0
    ended_ns: int | None = None
    exit_code: int | None = None
    reason: str = ""  # why it failed or was lost
    total_steps: int | None = None
    seconds_per_step: float | None = None  # over the attempt, with validation and checkpoints
    reward_key: str | None = None
    reward: float | None = None
    reward_trend: list[float] = []  # means of equal stretches of the run
    critical: list[str] = []  # the names of the alerts that are firing
    warnings: list[str] = []
    unannounced: bool = False  # an alert has changed, and listeners have not been told
    unreadable: str = ""  # why the run's file can't be opened


def role_of(lane: str) -> str:
    """What lanes such as `rank_0` and `rank_17` have in common."""
    letters = 0
    while letters < len(lane) and lane[letters].isalpha():
        letters += 1
    return lane[:letters] or "other"
