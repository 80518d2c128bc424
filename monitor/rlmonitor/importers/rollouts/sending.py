"""Sends imported rollouts to the server, through the same pipeline as a trainer's."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rlmonitor.client.config import plain_config
from rlmonitor.collector.connection import ServerConnection
from rlmonitor.importers.logs.batches import UPLOAD_BYTES, in_batches
from rlmonitor.importers.logs.model import Row
from rlmonitor.importers.naming import digest, run_stem
from rlmonitor.importers.rollouts.source import ImportedStep
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.convert import fields_of
from rlmonitor.rollouts.processor import RolloutProcessor, rollout_pipeline
from rlmonitor.schema import wire
from rlmonitor.schema.errors import NotFound
from rlmonitor.schema.records import Batch, End, Job, Process, Start
from rlmonitor.settings.rollouts import RolloutSettings

JOB_ID = "rollout-import"  # of the attempt that is made where the run has none
_IMPORTER = Process(id=JOB_ID, lane="import", leader=True)


class KnownAttempt(Struct):
    started_ns: int
    leader_job: str
    first_step: int | None


def known_attempts(connection: ServerConnection, run: str) -> list[KnownAttempt]:
    """Oldest first."""
    try:
        return msgspec.convert(connection.get_json("/api/v1/run", run=run)["attempts"], list[KnownAttempt])
    except NotFound:
        return []


class RolloutSender:
    """In a run that exists, each step joins the attempt that shows it, so that nothing is hidden."""

    def __init__(
        self,
        connection: ServerConnection,
        settings: RolloutSettings,
        source: Path,
        run: str | None,
        reward_key: str | None,
    ) -> None:
        self.run = run or ""  # by default, named once the first rollout is known
        self.rollouts = 0
        self.steps: set[int] = set()
        self.skipped: set[int] = set()  # steps whose rollouts the trainer itself has sent
        self.has_news = False
        self._connection, self._source, self._reward_key = connection, source, reward_key
        self._processor = RolloutProcessor(rollout_pipeline(replace(settings, keep="all")))
        self._attempts: list[KnownAttempt] = []
        self._live: set[tuple[int, bool]] = set()
        self._origins: Counter[str] = Counter()
        self._job_id, self._payloads, self._bytes = JOB_ID, list[bytes](), 0

    def add(self, imported: ImportedStep) -> None:
        batch = imported.batch
        origin = _origin(batch)
        self._origins[origin] += 1
        if not self._attempts:
            self._open(imported, origin)
        if (batch.step, batch.validation) in self._live:
            self.skipped.add(batch.step)
            return
        parts = self._processor.process(self._processor.capture(batch)) if batch.total else []
        contents: list[dict[str, Any]] = [
            *({"steps": steps} for steps in in_batches([Row(batch.step, 0, imported.scalars)])),
            *({"rollouts": [replace(part, origin=f"{origin}-{self._origins[origin]}")]} for part in parts),
        ]
        # Numbered by content, so the server knows a repeat.
        whole = int(digest(msgspec.msgpack.encode(contents)), 16)
        for offset, content in enumerate(contents):
            self._queue(self._job_of(batch.step), Batch(sender=_IMPORTER, sequence=whole + offset, **content))
        self.rollouts += len(batch.columns)
        self.steps.add(batch.step)

    def close(self) -> None:
        self._flush()
        if any(attempt.leader_job == JOB_ID for attempt in self._attempts):
            end = End(time_ns=time.time_ns(), reason="imported from rollout files")
            self._queue(JOB_ID, Batch(sender=_IMPORTER, sequence=1, end=end))
            self._flush()

    def _open(self, first: ImportedStep, origin: str) -> None:
        self.run = self.run or f"imported/{run_stem(self._source.resolve().stem)}-{origin[:6]}"
        self._attempts = [each for each in known_attempts(self._connection, self.run) if each.leader_job]
        if self._attempts:
            steps = self._connection.get_json("/api/v1/rollouts/steps", run=self.run)
            self._live = {(each["step"], each["validation"]) for each in steps if not each["imported"]}
        else:
            self._attempts = [KnownAttempt(time.time_ns(), JOB_ID, None)]
            alerts = {"reward_key": self._reward_key} if self._reward_key else {}
            start = Start(config=plain_config(first.config, self._connection.token), alerts=alerts)
            self._queue(JOB_ID, Batch(sender=_IMPORTER, sequence=0, start=start))

    def _job_of(self, step: int) -> str:
        begun = [each for each in self._attempts if each.first_step is not None] or self._attempts[-1:]
        return next((each for each in reversed(begun) if (each.first_step or 0) <= step), begun[0]).leader_job

    def _queue(self, job_id: str, batch: Batch) -> None:
        if job_id != self._job_id or self._bytes > UPLOAD_BYTES:
            self._flush()
        self._job_id = job_id
        self._payloads.append(wire.pack(batch, wire.Priority.STEPS).payload)
        self._bytes += len(self._payloads[-1])

    def _flush(self) -> None:
        payloads, self._payloads, self._bytes = self._payloads, [], 0
        if payloads:
            job = Job(run=self.run, id=self._job_id, started_ns=time.time_ns())
            self.has_news |= bool(self._connection.upload(job, payloads, live=False).stored)


def _origin(batch: RolloutBatch) -> str:
    """Stays the same when the file grows, or is read again with a tokenizer."""
    first = fields_of(next(iter(batch.fetch([0], None)))) if batch.fetch and len(batch.columns) else {}
    ids = first.get("token_ids")
    content = [first.get("prompt"), first.get("response")] if ids is None else ids.tolist()
    return digest(msgspec.msgpack.encode([batch.step, batch.validation, first.get("group"), content]))
