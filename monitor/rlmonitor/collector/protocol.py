"""What senders and their collector say to each other."""

from dataclasses import dataclass, field
from pathlib import Path

from rlmonitor.schema.records import Job
from rlmonitor.settings.hardware import HardwareSettings
from rlmonitor.settings.home import Home

BASE_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class Destination:
    """Where a job's data goes."""

    url: str
    token: str = field(repr=False)
    home: str | None  # as the user gave it; None is the default home of the collector's node
    spool_bytes: float
    hardware: HardwareSettings = field(default_factory=lambda: HardwareSettings(enabled=False))

    @property
    def spools(self) -> Path:
        return Home(self.home).spools


@dataclass(frozen=True)
class Note:
    """A line for the trainer's log. With a `kind`, only the first of that kind is shown."""

    kind: str
    text: str


@dataclass
class Receipt:
    """The collector has the parcels."""

    job: Job
    interval: float  # seconds until the sender's next flush
    clock_ns: int | None  # the server's time, or the collector's if it has none. None until it has asked
    last_call: bool  # the run is ending: flush once more, now
    stack_request: int  # rises each time the server wants stacks
    notes: list[Note]
    # For the process that is ending the run.
    senders_awaited: int
    stored: bool  # nothing waits in the spool
    trouble: str  # why uploads fail
    patience: float  # how long that trouble is worth waiting out, in seconds
    spools: str


@dataclass(frozen=True)
class Greeting:
    """Who is calling, and why."""

    sender: str
    leader: bool = False  # takes the notes
    answers_last_call: bool = False
    leaving: bool = False
    ending_run: bool = False
