"""What a job reports. Times are Unix nanoseconds."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from rlmonitor.schema import limits
from rlmonitor.schema.hardware import Reading
from rlmonitor.schema.histogram import BUCKET_BOUNDS
from rlmonitor.schema.rollouts import RolloutStep

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_CHARS)]
Text = Annotated[str, Meta(max_length=limits.TEXT_CHARS)]
RunName = Annotated[str, Meta(max_length=limits.NAME_CHARS, pattern=r"^[^\x00-\x1f/]+/[^\x00-\x1f]+\Z")]
Count = Annotated[int, Meta(ge=0, le=2**62)]
Step = Annotated[int, Meta(ge=-limits.STEP_MAGNITUDE, le=limits.STEP_MAGNITUDE)]
Nanoseconds = Count
Labels = Annotated[dict[Name, Text], Meta(max_length=limits.ATTRIBUTES)]
Attributes = Annotated[dict[Name, Text | int | float | bool | None], Meta(max_length=limits.ATTRIBUTES)]
MetricKind = Literal["counter", "gauge", "histogram"]
DRIVER = "driver"  # the lane of the process that directs the others


class Job(Struct, frozen=True, kw_only=True):
    """One call of `init`. The ranks of one launch have the same `group`, and share an attempt."""

    run: RunName
    id: Name
    started_ns: Nanoseconds
    rank: Count = 0
    group: Name | None = None


class Process(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The sender of a batch."""

    id: Name
    host: Text = ""
    pid: Count = 0
    lane: Name = DRIVER  # of its phases, unless they name another
    leader: bool = False  # it called `init`. Of several, the lowest rank ends the run
    rank: Count = 0
    pid_space: Text = ""  # equal for processes that can see each other's pids
    born: float = 0.0  # seconds after boot: tells a process from a later one with its pid
    node: Text = ""  # Ray's id of its node


class Start(Struct, kw_only=True, omit_defaults=True):
    config: dict[str, Any] = {}  # already redacted
    alerts: dict[str, Any] = {}  # overrides of the server's `alerts` settings, for this attempt
    total_steps: Count | None = None


class End(Struct, kw_only=True, omit_defaults=True):
    time_ns: Nanoseconds
    exit_code: Annotated[int, Meta(ge=-(2**31), le=2**31)] = 0
    reason: Text = ""
    traceback: Annotated[str, Meta(max_length=limits.TRACEBACK_CHARS)] = ""


class Steps(Struct, array_like=True):
    """Consecutive calls of `log` with the same keys."""

    keys: list[Name]
    steps: list[Step]
    times_ns: list[Nanoseconds]  # 0 where an imported log has no times
    values: bytes  # little-endian doubles, a row for each step

    def __post_init__(self) -> None:
        if not self.keys or not self.steps or len(set(self.keys)) != len(self.keys):
            raise ValueError("steps need at least one row, and keys that are distinct")
        if len(self.times_ns) != len(self.steps) or len(self.values) != 8 * len(self.steps) * len(self.keys):
            raise ValueError("steps need one time for each row, and one double for each row and key")


class Phase(Struct, array_like=True, gc=False):
    id: Count  # above 0, and unique within its process
    parent: Count  # the id of the phase around it, or 0
    lane: Name
    name: Name
    start_ns: Nanoseconds
    end_ns: Nanoseconds | None = None
    error: Text | None = None
    attributes: Attributes | None = None


class Metric(Struct, array_like=True):
    """A gauge's latest value, or what a counter or a histogram has gained since the last batch."""

    kind: MetricKind
    name: Name
    labels: Labels
    value: float  # for a histogram, the sum
    buckets: dict[Annotated[int, Meta(ge=0, le=len(BUCKET_BOUNDS))], Count] = {}


class Target(Struct, kw_only=True):
    """An endpoint for Prometheus to scrape while the run lasts."""

    address: Name
    job: Name
    labels: Labels = {}


class Heartbeat(Struct, kw_only=True, omit_defaults=True):
    time_ns: Nanoseconds
    open_phases: Annotated[list[Phase], Meta(max_length=limits.OPEN_PHASES)] = []
    leaving: bool = False  # the process reports no more


class ProcessReport(Struct, kw_only=True, omit_defaults=True):
    """What became of a process, as seen from inside it or from its node."""

    process: Name
    dead: bool = False
    in_phase: bool | None = None  # when it died, if that is known
    phase: Count = 0  # the open phase that the stack is inside, if known
    stack: list[Text] = []  # innermost frame last
    note: Text = ""  # why it is dead, or why there is no stack


class Batch(Struct, kw_only=True, omit_defaults=True):
    """What one process sends at one time. The store takes each `(sender.id, sequence)` once."""

    sender: Process
    sequence: Count
    start: Start | None = None
    total_steps: Count | None = None  # where the trainer works it out after its start
    steps: list[Steps] = []
    phases: list[Phase] = []
    metrics: list[Metric] = []
    targets: list[Target] = []
    rollouts: list[RolloutStep] = []
    readings: list[Reading] = []
    heartbeat: Heartbeat | None = None
    reports: list[ProcessReport] = []
    dropped: Annotated[dict[Name, Count], Meta(max_length=64)] = {}  # records lost, by reason
    end: End | None = None

    def __post_init__(self) -> None:
        if any(phase.end_ns is None or phase.end_ns < phase.start_ns for phase in self.phases):
            raise ValueError("a finished phase must end, and not before it starts")
