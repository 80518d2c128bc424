"""Where calls leave their records for the sender thread. Everything in it is bounded."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mmap import mmap

    from rlmonitor.client.phases import phase
    from rlmonitor.client.rollout_worker import RolloutWorker
    from rlmonitor.schema.rollouts import RolloutStep

# A metric's name, followed by its labels as pairs.
SeriesKey = tuple[object, ...]
# The step, the monotonic time, the keys and the packed values.
StepRow = tuple[int, int, tuple[str, ...], bytes]


class Histogram:
    __slots__ = ("buckets", "total")

    def __init__(self) -> None:
        self.total = 0.0
        self.buckets: dict[int, int] = {}


class RolloutQueue:
    """One run's rollouts, on their way from `log_rollouts` through the worker to the packer."""

    def __init__(self) -> None:
        self.worker: RolloutWorker | None = None
        self.starting = threading.RLock()
        self.unfinished = 0  # rollouts that the worker has yet to process
        self.ready: list[RolloutStep] = []
        self.held_bytes = self.ready_bytes = 0  # the first includes the second
        self.default_steps = 0  # calls without a step, before any `log`


class Buffer:
    def __init__(self) -> None:
        self.attend: Callable[[], None] = lambda: None  # starts a sender, if this process should have one
        self.last_step = 0
        self.reset()

    def reset(self) -> None:
        """Also for the child of a fork, where another thread may have held the lock."""
        self.lock = threading.RLock()  # a signal handler may call us from inside a call
        self.wake = threading.Event()
        self.attended = False
        self.open_phases: dict[int, phase] = {}
        self.in_phase: bytearray | mmap = bytearray(1)  # the sender swaps in the process's marker
        self.clear()

    def clear(self) -> None:
        self.steps: list[StepRow] = []
        self.step_bytes = 0
        self.phases: deque[phase] = deque()  # appended to without the lock
        self.gauges: dict[SeriesKey, float] = {}
        self.counters: dict[SeriesKey, float] = {}
        self.histograms: dict[SeriesKey, Histogram] = {}
        self.targets: dict[tuple[str, str], dict[str, object]] = {}
        self.total_steps: int | None = None
        self.rollouts = RolloutQueue()
        self.has_logged = False
        self.dropped: dict[str, int] = {}

    def count_dropped(self, reason: str, records: int) -> None:
        if records:
            with self.lock:
                self.dropped[reason] = self.dropped.get(reason, 0) + records


BUFFER = Buffer()
