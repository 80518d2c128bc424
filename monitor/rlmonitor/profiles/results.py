"""What the analyses return. Each result holds all that a page needs, and its size does not grow with the traces'."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from msgspec import Struct

Clock = Literal["epoch", "host"]
"""`host` counts from a moment that only one machine knows, so it orders one host's captures and no others."""
Encoding = Literal["counts", "totals"]
Cause = Literal["compute", "idle", "copies", "late start", "longer stage"]


class Skipped(Struct):
    path: str
    reason: str


class Worker(Struct, kw_only=True):
    """Whose data this is. What the profiler did not record is None."""

    role: str
    rank: int | None
    step: int | None
    device: str | None = None

    def label(self) -> str:
        parts = [self.role, "" if self.rank is None else f"rank {self.rank}", self.device or ""]
        return " · ".join(part for part in parts if part)

    def title(self) -> str:
        return self.label() + ("" if self.step is None else f" · step {self.step}")

    def order(self) -> tuple[int, str, int, str]:
        return -1 if self.step is None else self.step, self.role, self.rank or 0, self.device or ""


class Stage(Struct):
    """A named range. The parts say what the device did meanwhile, and are 0 if no device was recorded."""

    name: str
    start_ns: int
    end_ns: int
    depth: int
    compute_us: float
    communication_us: float
    idle_us: float
    copy_us: float  # part of communication_us


class Total(Struct):
    name: str
    count: int
    total_us: float


class Track(Struct):
    """The device's time in equal slices, as whole percentages. The rest of each slice is idle."""

    start_ns: int
    end_ns: int
    compute: list[int]
    communication: list[int]


class Capture(Worker, kw_only=True):
    compute_us: float
    communication_us: float
    idle_us: float
    device_us: float  # the sum of the three
    copy_us: float  # the part of communication_us in which only memory copies ran
    overlapped_us: float  # communication that computation hid
    start_ns: int
    end_ns: int
    clock: Clock
    path: str
    format: str
    track: Track | None
    stages: list[Stage]  # by start; those of depth 0 are complete
    stages_omitted: int
    stage_totals: list[Total]
    kernels: list[Total]


class Straggler(Worker, kw_only=True):
    stage: str
    start_ns: int
    end_ns: int
    behind_us: float
    cause: Cause
    peers: int


class Gap(Struct):
    """A time in which no rank was in any stage."""

    before: str
    after: str
    start_ns: int
    end_ns: int


class Result(Struct, kw_only=True, tag_field="rlmonitor_profile"):
    kind: ClassVar[str]
    skipped: list[Skipped]
    notes: list[str]


class Timeline(Result, kw_only=True, tag="timeline"):
    kind = "timeline"
    start_ns: int
    end_ns: int
    captures: list[Capture]
    stragglers: list[Straggler]
    gaps: list[Gap]

    def workers(self) -> Sequence[Worker]:
        return self.captures


class Curve(Struct):
    """Each value holds until the next time. The points kept include every slice's highest and lowest."""

    time_ns: list[int]
    bytes: list[int]


class Block(Struct):
    operator: str
    bytes: int
    allocated_ns: int | None  # None: before the capture began
    released_ns: int | None  # None: never
    live_at_peak: bool
    stack: int | None  # an index into DeviceMemory.stacks


class OperatorBytes(Struct):
    operator: str
    blocks: int
    bytes: int


class DeviceMemory(Worker, kw_only=True):
    path: str
    start_ns: int
    end_ns: int
    peak_ns: int
    peak_allocated_bytes: int
    peak_reserved_bytes: int | None
    untracked_bytes: int  # the part of the peak that no recorded block explains
    unreleased_blocks: int
    unreleased_bytes: int
    allocated: Curve
    reserved: Curve
    in_blocks: Curve  # the sum of the recorded blocks that are live
    at_peak: list[OperatorBytes]
    blocks: list[Block]  # largest first
    blocks_omitted: int
    stacks: list[list[str]]  # innermost frame first


class Memory(Result, kw_only=True, tag="memory"):
    kind = "memory"
    devices: list[DeviceMemory]

    def workers(self) -> Sequence[Worker]:
        return self.devices


class HotExpert(Struct):
    layer: int
    expert: int
    tokens: int
    times_mean: float


class Heatmap(Worker, kw_only=True):
    calls: int
    tokens: list[list[int]]  # by layer, then expert
    imbalance: list[float]  # for each layer, its busiest expert's load over its mean load
    mean_imbalance: float
    worst_imbalance: float
    variation: float  # standard deviation over mean, averaged over the layers
    unused_share: float  # of the cells, those with no token
    hottest: list[HotExpert]


class Experts(Result, kw_only=True, tag="experts"):
    kind = "experts"
    encoding: Encoding
    ambiguous: bool
    heatmaps: list[Heatmap]

    def workers(self) -> Sequence[Worker]:
        return self.heatmaps


class CheckedFile(Struct):
    path: str
    status: Literal["ok", "unusable", "not read"]
    format: str | None
    found: list[str]
    missing: list[str]


class Check(Result, kw_only=True, tag="check"):
    kind = "check"
    files: list[CheckedFile]
