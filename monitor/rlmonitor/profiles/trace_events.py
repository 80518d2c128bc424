"""Reads Chrome trace JSON of any size, a piece at a time.

The text is cut between two events, and each piece is closed into a document of its own for msgspec. A cut that falls
inside a string or a nested list leaves invalid JSON, so a piece that decodes was cut in the right place.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import msgspec
import numpy as np
from isal import igzip
from msgspec import Raw, Struct

from rlmonitor.profiles.spans import Ints, Spans, extent, ints
from rlmonitor.schema.errors import BadInput

PIECE_BYTES = 1 << 19  # a piece and its events fit the processor's cache
LONGEST_EVENT_BYTES = 32 << 20
ZERO = Raw(b"0")
NO_ARGS = Raw(b"{}")

_BETWEEN_EVENTS = re.compile(rb'\}\s*,\s*(\{)\s*"')
_OPEN = b'{"traceEvents":['

E = TypeVar("E")


class Distributed(Struct):
    rank: int | None = None


class Piece(Struct, Generic[E], rename="camel"):
    """The fields beside the events may come before or after them, and so in any piece."""

    trace_events: list[E] | None = None
    base_time_nanoseconds: int | None = None
    distributed_info: Distributed | None = None


class Timed(Protocol):
    name: str
    ts: Raw
    dur: Raw


class Event(Struct, gc=False):
    """Times stay text until an event is wanted: most are not, and a double would lose the nanoseconds."""

    ph: str = ""
    name: str = ""
    ts: Raw = ZERO
    dur: Raw = ZERO


def pieces(path: Path, event_type: type[E]) -> Iterator[Piece[E]]:
    decoder = msgspec.json.Decoder(Piece[event_type])  # type: ignore[valid-type]
    with igzip.open(path, "rb") if path.suffix == ".gz" else path.open("rb") as file:  # type: ignore[no-untyped-call]
        text = file.read(PIECE_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
        if text[:1] not in (b"[", b"{"):
            raise BadInput("not a trace: the content is not JSON")
        closing = b"}" if text[:1] == b"[" else b""
        if closing:
            text = _OPEN + text[1:]
        while (more := file.read(max(PIECE_BYTES, len(text) // 2))) and len(text) < LONGEST_EVENT_BYTES:
            if cut := _cut(text, decoder):
                piece, rest = cut
                yield piece
                text = b"".join((_OPEN, text[rest:], more))
            else:
                text += more
        yield _last_piece(text + closing, decoder, at_end=not more)


def _cut(text: bytes, decoder: msgspec.json.Decoder[Piece[E]]) -> tuple[Piece[E], int] | None:
    for tail in (2048, 65536, len(text)):
        if matches := list(_BETWEEN_EVENTS.finditer(text, max(len(text) - tail, 0))):
            break
    for match in matches[:-5:-1]:
        try:
            piece = decoder.decode(b"".join((memoryview(text)[: match.start() + 1], b"]}")))
        except msgspec.DecodeError:
            continue
        if piece.trace_events is not None:
            return piece, match.start(1)
    return None


def _last_piece(text: bytes, decoder: msgspec.json.Decoder[Piece[E]], *, at_end: bool) -> Piece[E]:
    try:
        piece = decoder.decode(text)
    except msgspec.ValidationError as error:
        raise BadInput(f"not a trace: {error}") from error
    except msgspec.DecodeError as error:
        cause = str(error).partition(" (byte")[0]  # the position counts from the piece, so it would mislead
        if "truncated" in cause and not at_end:
            raise BadInput(f"not a trace: no event ends within {LONGEST_EVENT_BYTES >> 20} MB") from error
        # An array's end is missing, and the brace that was added to close the document took its place.
        ends_early = "truncated" in cause or str(error).endswith(f"(byte {len(text) - 1})")
        raise BadInput("truncated: the JSON ends early" if ends_early else f"damaged: {cause}") from error
    if piece.trace_events is None:
        raise BadInput("not a trace: it has no traceEvents")
    return piece


def nanoseconds(microseconds: Sequence[Raw] | Sequence[bytes]) -> Ints:
    """From decimal text, bare or quoted. A long double keeps all 19 digits of an epoch time."""
    try:
        values = np.array(b",".join(microseconds).replace(b'"', b"").split(b",") if microseconds else [], np.longdouble)
    except ValueError as error:
        raise BadInput("damaged: a time is not a number") from error
    if len(values) != len(microseconds) or not (np.abs(values) < 4e15).all():
        raise BadInput("damaged: a time is not a number of microseconds")
    return ints(np.rint(values * 1000))


def spans_of(events: Sequence[Timed]) -> Spans:
    start = nanoseconds([event.ts for event in events])
    return Spans.of([event.name for event in events], start, start + nanoseconds([event.dur for event in events]))


def recorded_time(path: Path) -> Spans:
    """Spans whose extent is that of every interval in the trace. It costs a pass, so it is a last resort."""
    extents = [
        extent(spans_of([event for event in piece.trace_events or () if event.ph == "X"]))
        for piece in pieces(path, Event)
    ]
    bounds = [bound for bound in extents if bound]
    return Spans.of([""] * len(bounds), [start for start, _ in bounds], [end for _, end in bounds])
