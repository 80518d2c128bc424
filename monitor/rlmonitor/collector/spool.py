"""The spool: a folder in which a job's batches wait until the server has stored them."""

import secrets
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from rlmonitor.collector.presence import ProcessLock
from rlmonitor.collector.segment import Segment
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import MIB
from rlmonitor.schema.records import Batch, Job, Process
from rlmonitor.schema.wire import Parcel, Priority, pack

SPOOL_VERSION = 1
LABEL_FILE = "spool.json"
_SEGMENT_BYTES = 1 * MIB
_LOAD_BYTES = 4 * MIB
_QUIET_SECONDS = 120  # locks may not reach across hosts, so another host's spool must also lie still


class Label(msgspec.Struct, kw_only=True):
    version: int = SPOOL_VERSION
    job: Job | None  # None from a Ray worker that ended before it had met the collector
    host: str
    created_ns: int


@dataclass
class Load:
    """The oldest parcels. They stay in the spool until `Spool.remove`."""

    parcels: list[Parcel]
    segments: list[Segment]


class Spool:
    """Safe across threads. Its holder has the folder's lock, which is how others tell that it is in use."""

    def __init__(self, folder: Path, label: Label, limit_bytes: float = float("inf")) -> None:
        self.folder, self.label = folder, label
        self._lock, self._limit_bytes = ProcessLock(folder / "lock"), limit_bytes
        self._guard = threading.RLock()
        self._growing: dict[int, Segment] = {}
        self._load: Load | None = None
        self._numbers = count()
        self._scan()

    @classmethod
    def create(cls, root: Path, key: str, job: Job | None, limit_bytes: float = float("inf")) -> "Spool":
        """Spools of one job have the same `key`."""
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = root / f"{key}.{secrets.token_hex(4)}"
        folder.mkdir(mode=0o700)
        spool = cls(folder, Label(job=job, host=socket.gethostname(), created_ns=time.time_ns()), limit_bytes)
        try:
            spool._lock.acquire()
            (folder / LABEL_FILE).write_bytes(msgspec.json.encode(spool.label))
        except OSError:
            spool.close()
            raise
        return spool

    @classmethod
    def open(cls, folder: Path) -> "Spool":
        """Opens an existing spool to take loads from. Nothing is deleted from it until `claim` succeeds."""
        try:
            label = msgspec.json.decode((folder / LABEL_FILE).read_bytes(), type=Label)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadInput(f"{folder / LABEL_FILE} is damaged: {error}") from error
        if label.version != SPOOL_VERSION:
            raise BadInput(f"{folder} is a spool of version {label.version}, and this release reads {SPOOL_VERSION}")
        return cls(folder, label)

    def claim(self) -> bool:
        """Takes the spool over, unless its job may still be writing to it."""
        try:
            if self._lock.acquire():
                self._scan()
                changed = max(path.stat().st_mtime for path in (self.folder, *(each.path for each in self._segments)))
                lock_tells = self._lock.enforced and self.label.host == socket.gethostname()
                if lock_tells or time.time() - changed > _QUIET_SECONDS:
                    return True
        except OSError:
            pass
        self._lock.release()
        return False

    def __bool__(self) -> bool:
        return bool(self._segments)

    def append(self, parcels: Sequence[Parcel]) -> None:
        with self._guard:
            waiting: dict[int, list[Parcel]] = {}
            for parcel in parcels:
                if parcel.priority != Priority.LIFECYCLE:
                    waiting.setdefault(parcel.priority, []).append(parcel)
                    continue
                # In a segment of its own, the end of a run never overtakes its data.
                self._write(waiting)
                self._growing.clear()
                self._write({parcel.priority: [parcel]})
                self._growing.clear()
                waiting = {}
            self._write(waiting)
            self._shed()

    def take(self) -> Load | None:
        """Gives the same load until it is removed."""
        with self._guard:
            if self._load is None and self._segments:
                load, size, damaged = Load([], []), 0, 0
                for segment in self._segments:
                    if size and size + segment.size > _LOAD_BYTES:
                        break
                    with suppress(FileNotFoundError):  # its own job has uploaded it
                        parcels, lost = segment.read()
                        load.parcels += parcels
                        damaged += lost
                    load.segments.append(segment)
                    size += segment.size
                if damaged:
                    name = f"{self.folder.name}/{load.segments[0].path.name}"
                    load.parcels.append(drop_report("damaged_spool", damaged, name))
                self._growing = {key: each for key, each in self._growing.items() if each not in load.segments}
                self._load = load
            return self._load

    def is_behind(self) -> bool:
        """Whether it holds more than one load."""
        return self._bytes > _LOAD_BYTES

    def remove(self, load: Load) -> None:
        with self._guard:
            if load is self._load:
                self._load = None
                for segment in load.segments:
                    self._delete(segment)

    def absorb(self, other: "Spool") -> None:
        """Moves in the segments of a claimed spool, and closes it."""
        with self._guard:
            try:
                for segment in list(other._segments):
                    segment.path = segment.path.rename(self._next_path(segment.priority))
                    other._segments.remove(segment)
                    self._segments.append(segment)
                    self._bytes += segment.size
            finally:
                other.close()

    def close(self) -> None:
        """Lets go of the folder, and deletes it if nothing waits there."""
        with self._guard:
            self._load = None
            if self._lock.held and not self._segments:
                with suppress(OSError):
                    (self.folder / LABEL_FILE).unlink(missing_ok=True)
                    self._lock.release()
                    self._lock.path.unlink(missing_ok=True)
                    self.folder.rmdir()
            self._lock.release()

    def _scan(self) -> None:
        self._segments: list[Segment] = []
        for path in sorted(self.folder.glob("[0-9]*-[0-9].segment")):
            with suppress(FileNotFoundError):
                self._segments.append(Segment(path, path.stat().st_size))
        self._bytes = sum(segment.size for segment in self._segments)

    def _next_path(self, priority: int) -> Path:
        return self.folder / f"{next(self._numbers):012d}-{priority}.segment"

    def _write(self, by_priority: dict[int, list[Parcel]]) -> None:
        for priority, parcels in by_priority.items():
            segment = self._growing.get(priority)
            if segment is None or segment.size >= _SEGMENT_BYTES:
                segment = self._growing[priority] = Segment(self._next_path(priority))
                self._segments.append(segment)
            self._bytes += segment.append(parcels)

    def _delete(self, segment: Segment) -> None:
        self._segments.remove(segment)
        self._bytes -= segment.size
        if self._growing.get(segment.priority) is segment:
            del self._growing[segment.priority]
        if self._lock.held:
            segment.path.unlink(missing_ok=True)

    def _shed(self) -> None:
        """Past the limit, drops the oldest segments of the least important kind."""
        lost = 0
        while self._bytes > self._limit_bytes:
            in_flight = self._load.segments if self._load else []
            spare = [each for each in self._segments if each.priority != Priority.LIFECYCLE and each not in in_flight]
            if not spare:
                break
            victim = max(spare, key=lambda segment: segment.priority)
            lost += sum(parcel.records for parcel in victim.read()[0])
            self._delete(victim)
        if lost:
            self._write({Priority.STEPS: [drop_report("spool_full", lost)]})


def drop_report(reason: str, records: int, identity: str = "") -> Parcel:
    """A batch that counts lost records. The store takes reports with the same identity once."""
    sender = Process(id=f"drops:{identity or secrets.token_hex(8)}")
    return pack(Batch(sender=sender, sequence=0, dropped={reason: records}), Priority.STEPS)


def find_spools(root: Path, key: str = "*") -> list[Spool]:
    """The spools in `root`, oldest first, and not yet claimed."""
    found = []
    for path in root.glob(f"{key}.*/{LABEL_FILE}"):
        with suppress(OSError, BadInput):  # being made or removed; `sync` names lasting damage
            found.append(Spool.open(path.parent))
    return sorted(found, key=lambda spool: spool.label.created_ns)
