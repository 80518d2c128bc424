"""Reads many files, on this machine's cores or on Ray, and sets aside those that can't be read."""

import logging
import multiprocessing
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from rlmonitor.profiles.damage import Unreadable, attempt
from rlmonitor.profiles.discovery import Found
from rlmonitor.profiles.results import Skipped
from rlmonitor.profiles.sources import Source
from rlmonitor.schema.errors import BadInput, MonitorError, ServerUnavailable
from rlmonitor.schema.wording import encodable, printable

T = TypeVar("T")
Task = Callable[[list[Source]], list[T]]

TASK_BYTES = 4 << 20  # small files travel together
FILE_COST_BYTES = 4096


@dataclass(frozen=True)
class Runner:
    jobs: int | None = None  # None: one for each core
    ray_address: str | None = None
    progress: Callable[[int, int], None] = lambda done, total: None

    def read(
        self, found: Found, sources: Sequence[Source], reader: Callable[[Source], T]
    ) -> tuple[list[tuple[Source, T]], list[Skipped]]:
        """Both lists are in the order of the paths."""
        groups = _groups(sources)
        run = self._on_ray if self.ray_address else self._locally
        outcomes: list[tuple[Source, T | Unreadable]] = []
        for group, results in run(partial(_attempt_all, reader), groups, lambda: self.progress(0, len(sources))):
            outcomes += zip(group, results, strict=True)
            self.progress(len(outcomes), len(sources))
        outcomes.sort(key=lambda outcome: outcome[0].path)
        read = [(source, value) for source, value in outcomes if not isinstance(value, Unreadable)]
        skipped = [Skipped(found.name(s.path), value.reason) for s, value in outcomes if isinstance(value, Unreadable)]
        return read, found.unlisted + skipped

    def _locally(
        self, task: Task[T], groups: list[list[Source]], started: Callable[[], None]
    ) -> Iterator[tuple[list[Source], list[T]]]:
        linux = sys.platform == "linux"
        jobs = min(self.jobs or (len(os.sched_getaffinity(0)) if linux else os.cpu_count() or 1), len(groups))
        if jobs <= 1:
            started()
            yield from ((group, task(group)) for group in groups)
            return
        # Forking saves each process its imports. It is done before the progress display starts its thread.
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork" if linux else "spawn"))
        try:
            futures = {pool.submit(task, group): group for group in groups}
            started()
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        except BrokenProcessPool as error:
            raise MonitorError("a reading process was killed, probably for memory; try a lower --jobs") from error
        finally:
            pool.shutdown(cancel_futures=True)

    def _on_ray(
        self, task: Task[T], groups: list[list[Source]], started: Callable[[], None]
    ) -> Iterator[tuple[list[Source], list[T]]]:
        import ray

        def run(group: list[Source]) -> list[T]:
            return task(group)

        try:
            _probe(self.ray_address or "")
            ray.init(address=self.ray_address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError) as error:
            raise ServerUnavailable(f"can't reach Ray at {self.ray_address}: {error}") from error
        try:
            remote = ray.remote(run)
            pending = {remote.remote(group): group for group in groups}
            started()
            while pending:
                (done,), _ = ray.wait(list(pending))
                yield pending.pop(done), ray.get(done)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise MonitorError(f"a Ray task failed (each node needs rlmonitor and the files): {cause}") from error
        finally:
            ray.shutdown()


def _probe(address: str) -> None:
    """Ray itself retries a closed port for minutes."""
    target = urlsplit(address if "://" in address else f"//{address}")
    if target.port:
        socket.create_connection((target.hostname, target.port), timeout=10).close()


def _groups(sources: Sequence[Source]) -> list[list[Source]]:
    """Largest first, so that no core is left with a large file at the end."""
    sizes = dict.fromkeys(sources, FILE_COST_BYTES)
    for source in sources:
        with suppress(OSError):
            sizes[source] += source.path.stat().st_size * (10 if source.path.suffix == ".gz" else 1)
        sizes[source] += TASK_BYTES if source.export else 0
    groups: list[list[Source]] = []
    room = 0
    for source in sorted(sizes, key=lambda source: -sizes[source]):
        if room <= 0:
            groups.append([])
            room = TASK_BYTES
        groups[-1].append(source)
        room -= sizes[source]
    return groups


def _attempt_all(reader: Callable[[Source], T], sources: list[Source]) -> list[T | Unreadable]:
    def read(source: Source) -> T:
        if source.damage:
            raise BadInput(source.damage)
        if not source.export and not source.path.stat().st_size:
            raise BadInput("the file is empty")
        return reader(source)

    return [attempt(partial(read, source)) for source in sources]


def nothing_found(found: Found, wanted: str, skipped: list[Skipped], *, filtered: bool) -> BadInput:
    lines = [f"no {wanted} in {encodable(str(found.root))}" + (" that the filters select" if filtered else "")]
    lines += [f"  skipped {file.path}: {file.reason}" for file in skipped]
    lines[0] += "" if skipped else "; `rlmonitor profile check` lists what is there"
    return BadInput("\n".join(map(printable, lines)))
