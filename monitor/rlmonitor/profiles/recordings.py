"""What readers hand to the analyses, whatever the format. These stay inside the process that read the file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rlmonitor.profiles.results import Clock, Worker
from rlmonitor.profiles.spans import NO_SPANS, Ints, Spans, ints

BEFORE_CAPTURE = -(2**62)
NEVER = 2**62

_COLLECTIVE = re.compile(r"^(void )?[nrhx]ccl|ncclKernel|ncclDevKernel|cross_device_reduce|deep_ep::|^(void )?nvshmem")


@dataclass(frozen=True)
class Activity:
    """One device's work, and the ranges that its process marked."""

    worker: Worker
    ranges: Spans = NO_SPANS
    kernels: Spans = NO_SPANS  # listed by name; the next four give the time
    compute: Spans = NO_SPANS
    communication: Spans = NO_SPANS
    copies: Spans = NO_SPANS
    free: Spans = NO_SPANS  # idle time that the profiler marked itself
    recorded: Spans = NO_SPANS  # anything else that shows when the profiler was on
    clock: Clock = "epoch"


def gpu_activity(
    worker: Worker, *, kernels: Spans, copies: Spans, ranges: Spans, recorded: Spans, clock: Clock = "epoch"
) -> Activity:
    collective = kernels.named(_COLLECTIVE.search)
    return Activity(
        worker, ranges, kernels, kernels[~collective], kernels[collective], copies, NO_SPANS, recorded, clock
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
