"""JSON as trainers write it: with bare NaN and Infinity, and perhaps an unfinished last line."""

import codecs
import json
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import msgspec

from rlmonitor.schema.errors import BadInput


class Line(NamedTuple):
    number: int
    offset: int
    text: bytes


def lines(file: IO[bytes]) -> Iterator[Line]:
    """Those that are not blank."""
    offset = 0
    for number, text in enumerate(file, 1):
        if text.removeprefix(codecs.BOM_UTF8).strip():
            yield Line(number, offset, text)
        offset += len(text)


def parse(text: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:  # it is the faster, but only `json` takes NaN
            return json.loads(text.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput("not UTF-8 text: save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " * (b"\n" in text.strip()) + f"column {error.colno}"
        raise BadInput(f"not valid JSON at {place}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise BadInput("the JSON is nested too deeply, or has a number too long to read") from None
