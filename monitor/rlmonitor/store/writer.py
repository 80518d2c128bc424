"""Writes uploads into a run's file, each batch once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rlmonitor.schema.records import Batch, Steps
from rlmonitor.schema.runs import Attempt
from rlmonitor.schema.wire import Upload
from rlmonitor.store.attempts import Attempts, count_dropped
from rlmonitor.store.database import open_for_writing, translating_errors
from rlmonitor.store.metrics import MetricWriter
from rlmonitor.store.names import Names
from rlmonitor.store.phases import PhaseWriter
from rlmonitor.store.reading_writer import ReadingWriter
from rlmonitor.store.rollouts.writer import RolloutWriter
from rlmonitor.store.scalars import ScalarWriter
from rlmonitor.store.senders import SenderRecord, Senders


@dataclass
class AttemptWriter:
    scalars: ScalarWriter
    phases: PhaseWriter
    metrics: MetricWriter
    rollouts: RolloutWriter


class RunWriter:
    """For one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.spoiled = False  # a transaction failed, so its memory is ahead of the file: it must be closed
        self.database = open_for_writing(path)
        with translating_errors(path):
            self.attempts = Attempts(self.database)
            self.senders = Senders(self.database)
            self.readings = ReadingWriter(self.database)
            self._keys, self._lanes, self._phase_names = (
                Names(self.database, kind) for kind in ("key", "lane", "phase")
            )
        self._parts: dict[int, AttemptWriter] = {}

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with translating_errors(self.path):
            self.spoiled = True
            self.database.execute("BEGIN IMMEDIATE")
            yield
            self.database.execute("COMMIT")
            self.spoiled = False

    def write(self, attempt: Attempt, upload: Upload, batches: Sequence[Batch]) -> list[tuple[SenderRecord, Batch]]:
        """Returns the batches that were new."""
        parts, taken = self.parts_of(attempt), []
        attempt.watched |= upload.live
        senders = {batch.sender.id: self.senders.of(attempt.attempt, upload.job.id, batch.sender) for batch in batches}
        for batch in batches:
            sender = senders[batch.sender.id]
            if not sender.admit(batch.sequence):
                continue
            taken.append((sender, batch))
            sender.apply(batch)
            self.attempts.apply(attempt, upload.job, batch)
            for steps in batch.steps:
                parts.scalars.add(steps)
            parts.phases.add(sender.number, batch.phases)
            for metric in batch.metrics:
                parts.metrics.add(metric)
            for reading in batch.readings:
                count_dropped(attempt, "too_many_hosts", not self.readings.add(reading))
            for part in batch.rollouts:
                parts.rollouts.add(part)
        for sender in senders.values():
            self.senders.save(sender)
        derived = self.save(attempt)
        if derived and taken:
            taken[-1][1].steps += derived  # so that the detectors see them
        return taken

    def save(self, attempt: Attempt) -> list[Steps]:
        """Returns the scalars that it has derived from rollouts."""
        parts = self.parts_of(attempt)
        derived = parts.rollouts.save()
        for steps in derived:
            parts.scalars.add(steps)
        parts.scalars.save()
        parts.phases.save()
        parts.metrics.save()
        self.attempts.save(attempt)
        return derived

    def release(self, attempt: Attempt) -> None:
        """Frees the memory of an attempt that is saved. More of it can still be written."""
        self._parts.pop(attempt.attempt, None)
        self.senders.release(attempt.attempt)

    def parts_of(self, attempt: Attempt) -> AttemptWriter:
        if attempt.attempt not in self._parts:
            self._parts[attempt.attempt] = AttemptWriter(
                ScalarWriter(self.database, attempt, self._keys),
                PhaseWriter(self.database, attempt, self._lanes, self._phase_names),
                MetricWriter(self.database, attempt),
                RolloutWriter(self.database, attempt),
            )
        return self._parts[attempt.attempt]
