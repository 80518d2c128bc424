"""Runs the rollout pipeline: the copying on the caller's thread, and the rest on a thread of its own."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic_ns
from typing import NamedTuple

import numpy as np
from msgspec.msgpack import encode

from rlmonitor.client import guard
from rlmonitor.client.buffer import BUFFER, RolloutQueue
from rlmonitor.pipeline.saving import HUB_PREFIX
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.convert import RolloutLike, to_rollout
from rlmonitor.rollouts.processor import RolloutProcessor, rollout_pipeline
from rlmonitor.schema import limits
from rlmonitor.schema.rollouts import Rollout
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings
from rlmonitor.settings.rollouts import RolloutSettings

QUEUE_BYTES = 128 * limits.MIB  # past it only figures are kept, and past a quarter more, nothing
_TOKEN_BYTES, _ROLLOUT_BYTES, _COLUMN_BYTES, _BATCH_BYTES = 32, 1000, 100, 4000  # in memory, roughly
_EARLY_TOKENS = 250_000  # a batch this small is copied whole while the pipeline downloads
_IDLE_SECONDS = 5


class _Waiting(NamedTuple):
    batch: RolloutBatch
    is_captured: bool
    time_ns: int
    size: int


class RolloutWorker:
    """If the settings or the pipeline can't be read, every batch is dropped: they may ask for redaction."""

    def __init__(self, queue: RolloutQueue) -> None:
        self._queue = queue
        self._waiting: SimpleQueue[_Waiting] = SimpleQueue()
        self._processor: Future[RolloutProcessor] = Future()
        self._capturing = threading.RLock()  # users' steps may keep state
        try:
            self._settings = load_settings(Home()).rollouts
        except Exception as error:
            self._processor.set_exception(error)
        else:
            if not (self._settings.pipeline or "").startswith(HUB_PREFIX):
                self._build(self._settings)
        threading.Thread(target=self._run, name="rlmonitor-rollouts", daemon=True).start()

    def capture(self, batch: RolloutBatch) -> Callable[[], None] | None:
        """Returns what sends the copy on, unless the batch is dropped."""
        if self._processor.done():
            if error := self._processor.exception():
                raise error.with_traceback(None)
            with self._capturing:
                batch = self._processor.result().capture(batch)
            return partial(self._submit, batch, _size(batch, [*batch.rollouts, *batch.probe]), is_captured=True)
        if batch.columns.length is None or np.nansum(batch.columns.length) <= _EARLY_TOKENS:
            return partial(self._submit, *_copied(batch), is_captured=False)
        guard.drop("pipeline_loading", "rollouts came before their pipeline had downloaded", batch.total)
        return None

    def _submit(self, batch: RolloutBatch, size: int, *, is_captured: bool) -> None:
        queue = self._queue
        with BUFFER.lock:
            if queue.held_bytes > QUEUE_BYTES * 5 // 4:
                guard.drop("buffer_full", "rollouts are logged faster than they can be sent", batch.total)
                return
            if is_captured and queue.held_bytes > QUEUE_BYTES:
                guard.drop("rollouts_pile_up", "rollouts come too fast, so only figures are kept", len(batch.rollouts))
                batch, size = replace(batch, rollouts=[], probe=[]), _size(batch, [])
            queue.held_bytes += size
            queue.unfinished += batch.total
        self._waiting.put(_Waiting(batch, is_captured, monotonic_ns(), size))

    def _build(self, settings: RolloutSettings) -> None:
        try:
            self._processor.set_result(RolloutProcessor(rollout_pipeline(settings)))
        except Exception as error:
            self._processor.set_exception(error)

    def _run(self) -> None:
        if not self._processor.done():
            self._build(self._settings)
        while BUFFER.rollouts is self._queue:
            try:
                self._process(self._waiting.get(timeout=_IDLE_SECONDS))
            except Empty:
                continue

    def _process(self, waiting: _Waiting) -> None:
        batch, queue, parts, size = waiting.batch, self._queue, [], 0
        try:
            processor = self._processor.result()
            if not waiting.is_captured:
                with self._capturing:
                    batch = processor.capture(batch)
            parts = processor.process(batch)
            assert parts[0].figures
            parts[0].figures.time_ns = waiting.time_ns
            size = sum(_BATCH_BYTES + _ROLLOUT_BYTES * len(part.rollouts) + len(encode(part)) for part in parts)
        except Exception as error:
            parts = []
            guard.contain_in_background(error, "the rollout pipeline", batch.total)
        with BUFFER.lock:
            queue.ready += parts
            queue.ready_bytes += size
            queue.held_bytes += size - waiting.size
            queue.unfinished -= waiting.batch.total
        if queue.ready_bytes > QUEUE_BYTES // 16:
            BUFFER.wake.set()


def _copied(batch: RolloutBatch) -> tuple[RolloutBatch, int]:
    rows = [to_rollout(row) for row in batch.fetch(list(range(len(batch.columns))), None)] if batch.fetch else []

    def fetch(wanted: list[int], _: Sequence[str] | None) -> list[RolloutLike]:
        return [rows[row] for row in wanted]

    return replace(batch, fetch=batch.fetch and fetch), _size(batch, rows)


def _size(batch: RolloutBatch, rollouts: Sequence[Rollout]) -> int:
    chars = sum((len(each.prompt) + len(each.response)) * (2 if each.messages else 1) for each in rollouts)
    tokens = sum(each.token_count for each in rollouts)
    return (
        _BATCH_BYTES
        + _COLUMN_BYTES * len(batch.columns)
        + _ROLLOUT_BYTES * len(rollouts)
        + _TOKEN_BYTES * tokens
        + chars
    )
