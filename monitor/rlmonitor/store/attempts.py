"""A run's attempts, and which attempt each call of `init` belongs to."""

import time
from sqlite3 import Connection
from typing import Any

import msgspec

from rlmonitor.schema import limits
from rlmonitor.schema.errors import NotFound
from rlmonitor.schema.records import Batch, End, Job, Process, Start, Target
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.notes import read_note, start_of, write_note

_LAUNCH_NS = 3600 * 10**9  # the ranks of one launch start within this


def read_attempts(database: Connection) -> list[Attempt]:
    """Oldest first."""
    attempts = [
        msgspec.json.decode(record, type=Attempt) for (record,) in database.execute("SELECT record FROM attempts")
    ]
    return sorted(attempts, key=_order)


def attempts_to_show(database: Connection, only: int | None) -> list[Attempt]:
    attempts = [attempt for attempt in read_attempts(database) if only in (None, attempt.attempt)]
    if not attempts:
        raise NotFound(f"the run has no attempt {only}")
    return attempts


def read_config(database: Connection, attempt: int) -> dict[str, Any]:
    start = read_note(database, start_of(attempt), Start)
    return start.config if start else {}


class Attempts:
    def __init__(self, database: Connection) -> None:
        self._database = database
        self.all = read_attempts(database)

    def of(self, job: Job, *, live: bool) -> Attempt:
        row = self._database.execute("SELECT attempt FROM jobs WHERE id = ?", (job.id,)).fetchone()
        if row:
            return next(attempt for attempt in self.all if attempt.attempt == row[0])
        attempt = next((each for each in reversed(self.all) if self._shares_launch(each, job)), None)
        if attempt is None:
            started_ns = self._start_of_live(job) if live else job.started_ns
            attempt = Attempt(
                attempt=len(self.all) + 1, started_ns=started_ns, heard_ns=job.started_ns, group=job.group
            )
            self.all = sorted([*self.all, attempt], key=_order)
        self._database.execute("INSERT INTO jobs VALUES (?, ?, ?)", (job.id, attempt.attempt, job.rank))
        return attempt

    def apply(self, attempt: Attempt, job: Job, batch: Batch) -> None:
        sender = batch.sender
        if batch.start is not None and (attempt.leader is None or sender.rank < attempt.leader.rank):
            if attempt.end is not None and attempt.leader is not None:  # a higher rank came and went before this one
                _note_other_end(attempt, attempt.leader, attempt.end)
                attempt.state, attempt.end = "running", None
            attempt.leader, attempt.leader_job, attempt.total_steps = sender, job.id, batch.start.total_steps
            write_note(self._database, start_of(attempt.attempt), batch.start)
        elif attempt.leader is not None and sender.id == attempt.leader.id:
            attempt.leader, attempt.leader_job = sender, job.id
        if batch.total_steps is not None:
            attempt.total_steps = batch.total_steps
        for target in batch.targets:
            _add_target(attempt, target)
        for reason, records in batch.dropped.items():
            count_dropped(attempt, reason, records)
        if batch.end is not None and attempt.leader is not None and sender.rank > attempt.leader.rank:
            _note_other_end(attempt, sender, batch.end)
        elif batch.end is not None:
            attempt.state, attempt.end = "failed" if batch.end.exit_code else "finished", batch.end
        for time_ns in (batch.heartbeat and batch.heartbeat.time_ns, batch.end and batch.end.time_ns):
            attempt.heard_ns = max(attempt.heard_ns, time_ns or 0)

    def save(self, attempt: Attempt) -> None:
        attempt.heard_ns = min(attempt.heard_ns, time.time_ns())
        self._database.execute(
            "INSERT OR REPLACE INTO attempts VALUES (?, ?)", (attempt.attempt, msgspec.json.encode(attempt))
        )

    def _start_of_live(self, job: Job) -> int:
        """It is the newest attempt and has already begun, whatever its host's clock says."""
        return max([min(job.started_ns, time.time_ns()), *(each.started_ns + 1 for each in self.all[-1:])])

    def _shares_launch(self, attempt: Attempt, job: Job) -> bool:
        """A launcher may use the same names again, so a rank that has already appeared means a new launch."""
        if job.group is None or attempt.group != job.group or abs(job.started_ns - attempt.started_ns) > _LAUNCH_NS:
            return False
        if (
            attempt.end
            and attempt.leader
            and attempt.leader.rank == 0
            and attempt.end.time_ns + 10**10 < job.started_ns
        ):
            return False
        query = "SELECT 1 FROM jobs WHERE attempt = ? AND rank = ?"
        return self._database.execute(query, (attempt.attempt, job.rank)).fetchone() is None


def count_dropped(attempt: Attempt, reason: str, records: int) -> None:
    if records:
        reason = reason if reason in attempt.dropped or len(attempt.dropped) < 64 else "other"
        attempt.dropped[reason] = min(attempt.dropped.get(reason, 0) + records, 2**62)


def _note_other_end(attempt: Attempt, process: Process, end: End) -> None:
    if end.exit_code and attempt.other_failure is None:
        reason = f"rank {process.rank}: {end.reason}"[: limits.TEXT_CHARS]
        attempt.other_failure = msgspec.structs.replace(end, reason=reason)


def _add_target(attempt: Attempt, target: Target) -> None:
    others = [each for each in attempt.targets if (each.address, each.job) != (target.address, target.job)]
    if len(others) < limits.TARGETS:
        attempt.targets = [*others, target]
    else:
        count_dropped(attempt, "too_many_targets", 1)


def _order(attempt: Attempt) -> tuple[int, int]:
    return attempt.started_ns, attempt.attempt
