"""What readers hand to the analyses, whatever the format. These stay inside the process that read the file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rlmonitor.profiles.results import Clock, Worker
from rlmonitor.profiles.spans import NO_SPANS, Ints, Spans, ints

BEFORE_CAPTURE = -(2**62)
NEVER = 2**62

_COLLECTIVE = re.compile(r"^(void )?[nrhx]ccl|ncclKernel|ncclDevKernel|cross_device_reduce|deep_ep::|^(void )?nvshmem")


@dataclass(frozen=True, kw_only=True)
class Activity:
    """One device's work, and the ranges that its process marked.

    The work stays in the parts in which it was read: there may be tens of millions of spans, too many to copy.
    """

    worker: Worker
    ranges: Spans
    kernels: Sequence[Spans]  # listed by name; the next four give the time
    compute: Sequence[Spans]
    communication: Sequence[Spans]
    copies: Sequence[Spans] = ()
    free: Sequence[Spans] = ()  # idle time that the profiler marked itself
    recorded: Spans = NO_SPANS  # anything else that shows when the profiler was on
    origin_ns: int = 0  # what all the spans count from
    clock: Clock = "epoch"


@lru_cache(maxsize=4096)
def _is_collective(kernel: str) -> bool:
    return bool(_COLLECTIVE.search(kernel))


@dataclass
class GpuWork:
    compute: list[Spans] = field(default_factory=list)
    communication: list[Spans] = field(default_factory=list)
    copies: list[Spans] = field(default_factory=list)

    def add_kernels(self, kernels: Spans) -> None:
        collective = kernels.named(_is_collective)
        self.compute.append(kernels[~collective])
        if collective.any():
            self.communication.append(kernels[collective])

    def activity(
        self, worker: Worker, ranges: Spans, origin_ns: int, *, recorded: Spans = NO_SPANS, clock: Clock = "epoch"
    ) -> Activity:
        return Activity(
            worker=worker,
            ranges=ranges,
            kernels=self.compute + self.communication,
            compute=self.compute,
            communication=self.communication,
            copies=self.copies,
            recorded=recorded,
            origin_ns=origin_ns,
            clock=clock,
        )


class Samples(NamedTuple):
    time: Ints
    bytes: Ints


NO_SAMPLES = Samples(ints([]), ints([]))
Stack = tuple[str, ...]


@dataclass(frozen=True)
class Allocations:
    """One device's memory."""

    worker: Worker
    blocks: Spans  # named by operator; may start at BEFORE_CAPTURE and end at NEVER
    sizes: Ints
    allocated: Samples
    reserved: Samples
    stacks: Callable[[Ints], list[Stack]]  # for some rows of `blocks`, since it takes another pass over the trace
    stacks_path: Path | None = None  # if they are in a file of their own
    unread: tuple[tuple[Path, str], ...] = ()  # files of the capture that were left out, and why
