"""How batches travel: MessagePack, encoded once by the sender and decoded once by the server."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct

from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput, Conflict, TooLarge
from rlmonitor.schema.records import Batch, Job, Process
from rlmonitor.schema.rollouts import limited_inflation
from rlmonitor.schema.weighing import weigh_upload

WIRE_VERSION = 1
INGEST_PATH = "/api/v1/ingest"
WATCH_PATH = "/api/v1/watch"
CONTENT_TYPE = "application/msgpack"


class Priority(IntEnum):
    """At a limit, the highest number is dropped first."""

    LIFECYCLE = 0  # the start and the end of a run
    STEPS = 1
    DETAIL = 2
    READINGS = 3  # of hardware


class Parcel(NamedTuple):
    """An encoded batch, with what a collector needs to know without opening it."""

    priority: int
    records: int
    payload: bytes


class Upload(Struct, kw_only=True):
    """The body of an ingest request."""

    version: int = WIRE_VERSION
    job: Job
    live: bool = True  # false for an old spool or log, which pages nobody
    backlog: bool = False  # newer batches are waiting, so these don't show the job's present state
    batches: Annotated[list[Raw], Meta(max_length=limits.UPLOAD_BATCHES)]


class Stored(Struct, kw_only=True):
    """The reply to an ingest request."""

    stored: int
    repeated: int
    time_ns: int  # the server's clock


class Downlink(Struct, kw_only=True, omit_defaults=True):
    """A line of JSON from the server to a job, on the connection that its collector holds open."""

    message: str = ""  # for the trainer's log
    inspect: list[Process] = []  # processes to report on
    stacks: bool = False  # whether those reports should have stacks


class _Signed(Struct):
    sender: Process


class _Versioned(Struct):
    version: int


_encode = msgspec.msgpack.Encoder().encode
_decode_batch = msgspec.msgpack.Decoder(Batch).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_LIVE = _encode({"live": True})[1:]
_JSON_TYPES = {dict, list, str, int, float, bool, type(None)}
_FREE_FORM = "a configuration, and a rollout's `info` and `messages`,"


def pack(batch: Batch, priority: Priority) -> Parcel:
    scalars = sum(len(block.values) for block in batch.steps) // 8
    records = scalars + len(batch.phases) + len(batch.metrics) + len(batch.targets) + len(batch.readings)
    records += sum(len(part.rollouts) + len(part.figures.scalars if part.figures else ()) for part in batch.rollouts)
    # Losing the batch also loses the drops that it reports.
    return Parcel(int(priority), records + sum(batch.dropped.values()), _encode(batch))


def sender_of(parcel: Parcel) -> Process:
    return msgspec.msgpack.decode(parcel.payload, type=_Signed).sender


def encode_upload(job: Job, payloads: Sequence[bytes], *, live: bool = True, backlog: bool = False) -> bytes:
    return _encode(Upload(job=job, live=live, backlog=backlog, batches=[Raw(each) for each in payloads]))


def looks_live(start: bytes) -> bool:
    """From the first bytes of an upload, where `encode_upload` says so."""
    return _LIVE in start


def _open_upload(body: bytes) -> Upload:
    try:
        version = msgspec.msgpack.decode(body, type=_Versioned).version
        if version != WIRE_VERSION:
            raise Conflict(f"the upload has wire version {version}, and this server reads {WIRE_VERSION}")
        return msgspec.msgpack.decode(body, type=Upload)
    except _UNREADABLE as error:
        raise BadInput(f"the upload is malformed: {error}") from error


def part_upload(body: bytes) -> list[bytes]:
    """Two uploads: all of its batches but the last, and the last. None if it has only one."""
    upload = _open_upload(body)
    parts = (upload.batches[:-1], upload.batches[-1:]) if len(upload.batches) > 1 else ()
    return [_encode(msgspec.structs.replace(upload, batches=each)) for each in parts]


def decode_upload(body: bytes) -> tuple[Upload, list[Batch]]:
    upload, batches = _open_upload(body), []
    weigh_upload(body)
    with limited_inflation():
        for position, raw in enumerate(upload.batches):
            try:
                batches.append(_decode_batch(raw))
                _check_free_form(batches[-1])
            except _UNREADABLE as error:
                if isinstance(error.__cause__, TooLarge):
                    raise error.__cause__ from None
                raise BadInput(f"batch {position} of the upload is malformed: {error}") from error
    _count_records(batches)
    return upload, batches


def _count_records(batches: Sequence[Batch]) -> None:
    """These take far longer to store and to judge than to decode."""
    blocks = [block for batch in batches for block in batch.steps]
    parts = [part for batch in batches for part in batch.rollouts]
    others = sum(len(part.rollouts) for part in parts) + sum(len(each.metrics) + len(each.readings) for each in batches)
    for count, limit, what in (
        (sum(len(block.steps) for block in blocks), limits.UPLOAD_STEPS, "steps"),
        (len(blocks) + others, limits.UPLOAD_RECORDS, "rollouts, metrics, readings and blocks of steps"),
        (len(parts), limits.UPLOAD_ROLLOUT_PARTS, "batches of rollouts"),
        (sum(len(batch.targets) for batch in batches), limits.UPLOAD_TARGETS, "scrape targets"),
    ):
        if count > limit:
            raise TooLarge(f"the upload has {count:,} {what}, and the limit is {limit:,}")


def _check_free_form(batch: Batch) -> None:
    """These fields have no schema, and are later shown as JSON, which holds less than MessagePack does."""
    level: list[Any] = [batch.start.config, batch.start.alerts] if batch.start else []
    level += (each for part in batch.rollouts for one in part.rollouts for each in (one.info, one.messages) if each)
    for _ in range(limits.NESTING):
        if not level:
            return
        keys = {type(key) for each in level if type(each) is dict for key in each}
        if odd := keys - {str} or set(map(type, level)) - _JSON_TYPES:
            raise msgspec.ValidationError(f"{_FREE_FORM} must fit JSON, and have a {odd.pop().__name__} that does not")
        holders = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
        level = [inner for each in holders for inner in each]
    if level:
        raise msgspec.ValidationError(f"{_FREE_FORM} may be nested at most {limits.NESTING} deep")
