"""What is known of each process of an attempt: which of its batches are stored, and what it has open."""

from bisect import bisect_right
from collections.abc import Iterator
from sqlite3 import Connection

import msgspec
from msgspec import Struct

from rlmonitor.schema.records import Batch, Phase, Process


class SenderRecord(Struct, kw_only=True):
    number: int
    attempt: int
    job: str
    process: Process
    stored: list[list[int]] = []  # sorted ranges of sequence numbers, as [first, last]
    beat_sequence: int = -1
    beat_ns: int = 0
    open_phases: list[Phase] = []
    last_lane: str = ""  # of its latest phase: the name by which people know the process
    present: bool = False  # it sends heartbeats, and has neither left nor died

    def admit(self, sequence: int) -> bool:
        """Notes a batch as stored. False if it already was."""
        ranges = self.stored
        after = bisect_right(ranges, sequence, key=lambda each: each[0])
        if after and sequence <= ranges[after - 1][1]:
            return False
        ranges.insert(after, [sequence, sequence])
        for left in (after, after - 1):
            if 0 <= left < len(ranges) - 1 and ranges[left][1] + 1 == ranges[left + 1][0]:
                ranges[left][1] = ranges.pop(left + 1)[1]
        return True

    def apply(self, batch: Batch) -> None:
        if batch.phases:
            self.last_lane = batch.phases[-1].lane
        if batch.phases and self.open_phases:
            ended = {phase.id for phase in batch.phases}
            self.open_phases = [phase for phase in self.open_phases if phase.id not in ended]
        if batch.heartbeat is not None and batch.sequence > self.beat_sequence:
            self.process, self.beat_sequence, self.beat_ns = batch.sender, batch.sequence, batch.heartbeat.time_ns
            self.open_phases, self.present = batch.heartbeat.open_phases, not batch.heartbeat.leaving


_decode = msgspec.msgpack.Decoder(SenderRecord).decode


def read_senders(database: Connection, where: str = "1", *parameters: object) -> Iterator[SenderRecord]:
    return (_decode(record) for (record,) in database.execute(f"SELECT record FROM senders WHERE {where}", parameters))


class Senders:
    """Only those that are present stay in memory: a job may go through any number of short-lived workers."""

    def __init__(self, database: Connection) -> None:
        self._database = database
        self._loaded: dict[int, dict[str, SenderRecord]] = {}  # by attempt and process
        for sender in read_senders(database, "present"):
            self._loaded.setdefault(sender.attempt, {})[sender.process.id] = sender

    def present(self, attempt: int) -> list[SenderRecord]:
        return [sender for sender in list(self._loaded.get(attempt, {}).values()) if sender.present]

    def of(self, attempt: int, job: str, process: Process) -> SenderRecord:
        key, loaded = (attempt, process.id), self._loaded.setdefault(attempt, {})
        if process.id not in loaded:
            sender = next(read_senders(self._database, "attempt = ? AND name = ?", *key), None)
            if sender is None:
                number = self._database.execute("INSERT INTO senders VALUES (NULL, ?, ?, 0, 0, x'')", key).lastrowid
                sender = SenderRecord(number=number or 0, attempt=attempt, job=job, process=process)
            loaded[process.id] = sender
        return loaded[process.id]

    def save(self, sender: SenderRecord) -> None:
        self._database.execute(
            "UPDATE senders SET present = ?, busy = ?, record = ? WHERE id = ?",
            (sender.present, bool(sender.open_phases), msgspec.msgpack.encode(sender), sender.number),
        )
        if not sender.present:
            self._loaded.get(sender.attempt, {}).pop(sender.process.id, None)

    def release(self, attempt: int) -> None:
        """For one that is no longer watched over. Its killed processes never said that they were leaving."""
        self._loaded.pop(attempt, None)
