"""This process's own stacks, at its oldest innermost open phases."""

import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from rlmonitor.client.buffer import BUFFER
from rlmonitor.collector.processes import STACK_FRAMES, describe_frame
from rlmonitor.schema.records import ProcessReport

_PHASES_REPORTED = 8


def own_stacks(process: str) -> list[ProcessReport]:
    open_phases = list(BUFFER.open_phases.copy().values())
    outer = {each.outer.id for each in open_phases if each.outer}
    runners = {each.id: each.runner for each in open_phases if each.id not in outer and each.runner}
    threads = sys._current_frames()
    return [
        ProcessReport(process=process, phase=number, stack=_describe(_frames_of(runner, threads)))
        for number, runner in list(runners.items())[:_PHASES_REPORTED] or [(0, threading.main_thread().ident)]
    ]


def _frames_of(runner: Any, threads: dict[int, FrameType]) -> list[FrameType]:
    if isinstance(runner, int):
        return list(_outward(threads.get(runner)))[::-1]
    # A task that runs is on some thread's stack. One that waits is a chain of coroutines.
    waiting = list(_awaited(runner.get_coro()))
    for innermost in threads.values():
        running = list(_outward(innermost))
        if waiting and waiting[0] in running:
            return running[::-1]
    return waiting


def _outward(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _awaited(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        yield frame
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)


def _describe(frames: list[FrameType]) -> list[str]:
    return [
        describe_frame(each.f_code.co_name, each.f_code.co_filename, each.f_lineno) for each in frames[-STACK_FRAMES:]
    ]
