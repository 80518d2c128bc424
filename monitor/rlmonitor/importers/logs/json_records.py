"""JSON: Lines (verl's file logger, or any flat records), `trainer_state.json`, and a bare list of records."""

import json
import logging
import math
import re
from typing import Any

import msgspec

from rlmonitor.importers.logs.model import Row, Values
from rlmonitor.importers.logs.numbering import Numbering
from rlmonitor.importers.logs.text import number, whole_lines
from rlmonitor.schema.errors import BadInput

_logger = logging.getLogger(__name__)
_OBJECT_LINE = re.compile(r'\{ ?"[^\r\n]*')
_DOCUMENT = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*\{\s*"|\{[^\S\n]*\n\s*"|\{[^\n]{0,2000}"log_history")')
_WRAPPERS = ("data", "metrics")  # their names are no part of the keys
_RESPONSES = ("response", "output", "completion")
_MAX_DEPTH = 8


class JsonLines:
    format = "JSON Lines"
    exit_code: int | None = None

    def __init__(self) -> None:
        self._numbering = Numbering()

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        text, used = whole_lines(data, final)
        records, damaged = [], []
        for line in _OBJECT_LINE.findall(text):
            try:
                record = decode(line)
            except (ValueError, RecursionError):
                damaged.append(line)  # as a crash leaves it, with later steps appended
                continue
            if not _is_rollout(record):
                records.append(flatten(record))
        if damaged and records:
            _logger.warning("Left out %d line(s) of invalid JSON, such as %r", len(damaged), damaged[0][:60])
        return self._numbering.rows(records), used


class JsonDocument:
    """Trainers write these whole each time, so there is nothing to read a piece at a time."""

    format = "trainer state"
    exit_code: int | None = None

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        if not _DOCUMENT.match(data):
            return [], 0
        try:
            document = decode(whole_lines(data, final=True)[0])
        except (ValueError, RecursionError) as error:
            raise BadInput(f"not valid JSON: {error}") from error
        history = document.get("log_history") if isinstance(document, dict) else document
        if not isinstance(history, list):
            raise BadInput("this JSON is not a training log: it is not a list of records, and has no `log_history`")
        return Numbering().rows([flatten(record) for record in history if isinstance(record, dict)]), len(data)


def _is_rollout(record: dict[str, Any]) -> bool:
    """The reward of one sample is not the reward of its step."""
    return "loss" not in record and any(isinstance(record.get(name), str | list) for name in _RESPONSES)


def decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)  # slower, and takes the NaN and Infinity that Python writes


def flatten(record: dict[str, Any], prefix: str = "", depth: int = 0, null: float | None = None) -> Values:
    """The numbers in a record. Nested names are joined with a slash."""
    values = {}
    for key, value in record.items():
        if type(value) is float:
            values[prefix + key] = value
        elif isinstance(value, int):
            values[prefix + key] = float(value) if value.bit_length() < 1024 else math.inf
        elif isinstance(value, dict) and depth < _MAX_DEPTH:
            if depth == 0 and key in _WRAPPERS:
                # verl's file logger writes NaN as null. Elsewhere, null is a gap.
                values.update(flatten(value, "", 1, math.nan if key == "data" else None))
            elif "_type" not in value:  # W&B's description of a table or an image
                values.update(flatten(value, f"{prefix}{key}/", depth + 1))
        elif (parsed := number(value) if isinstance(value, str) else null if value is None else None) is not None:
            values[prefix + key] = parsed
    return values
