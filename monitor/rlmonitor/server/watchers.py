"""The connections that collectors hold open: evidence that a job lives, and the way to send it something."""

import asyncio
import time
from collections.abc import AsyncIterator

import msgspec

from rlmonitor.schema.wire import Downlink

_KEEPALIVE_SECONDS = 10  # under the idle limit of proxies, and the collector's own timeout
_REMEMBER_SECONDS = 3600
_QUEUED = 256


class Watchers:
    def __init__(self) -> None:
        self._queues: dict[str, dict[asyncio.Queue[bytes], str]] = {}  # by run, with each one's job
        self._closed: dict[str, dict[str, float]] = {}  # by run and job
        self._loop: asyncio.AbstractEventLoop | None = None

    async def stream(self, run: str, job: str) -> AsyncIterator[bytes]:
        self._loop = asyncio.get_running_loop()
        queue: asyncio.Queue[bytes] = asyncio.Queue()
        self._queues.setdefault(run, {})[queue] = job
        self._closed.get(run, {}).pop(job, None)
        try:
            line = b"\n"
            while line:
                yield line
                try:
                    line = await asyncio.wait_for(queue.get(), _KEEPALIVE_SECONDS)
                except asyncio.TimeoutError:
                    line = b"\n"
        finally:
            self._note_closed(run, job, queue)

    def closed(self, run: str) -> dict[str, float]:
        """When the connection of each of a run's jobs closed, for those that have none now."""
        return dict(self._closed.get(run, {}))

    def send(self, run: str, order: Downlink, job: str | None = None) -> None:
        """From any thread, to one job of a run or to all."""
        line = msgspec.json.encode(order) + b"\n"
        for queue, its_job in list(self._queues.get(run, {}).items()):
            if job in (None, its_job) and queue.qsize() < _QUEUED:
                self._put(queue, line)

    def hang_up(self) -> None:
        for queues in list(self._queues.values()):
            for queue in list(queues):
                self._put(queue, b"")

    def _put(self, queue: asyncio.Queue[bytes], line: bytes) -> None:
        if self._loop is not None and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(queue.put_nowait, line)

    def _note_closed(self, run: str, job: str, queue: asyncio.Queue[bytes]) -> None:
        now, others = time.monotonic(), self._queues[run]
        del others[queue]
        if job not in others.values():
            self._closed.setdefault(run, {})[job] = now
        if not others:
            del self._queues[run]
        self._closed = {
            name: recent
            for name, jobs in self._closed.items()
            if (recent := {each: closed for each, closed in jobs.items() if closed > now - _REMEMBER_SECONDS})
        }
