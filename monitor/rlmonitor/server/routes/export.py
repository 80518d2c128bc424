"""A run's scalars as a file."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Literal

import msgspec
import numpy as np
from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from rlmonitor.server.replies import OneAttempt, RunParameter, TheMonitor
from rlmonitor.store.attempts import attempts_to_show
from rlmonitor.store.series import SeriesReader, Table
from rlmonitor.views.json_numbers import json_number

router = APIRouter(prefix="/api/v1", tags=["runs"])
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@router.get("/export")
def export(
    run: RunParameter, monitor: TheMonitor, format: Literal["csv", "jsonl"] = "csv", attempt: OneAttempt = None
) -> StreamingResponse:
    """A row for each step: `step`, `timestamp` in Unix seconds, and the keys."""
    with monitor.read(run) as database:
        attempts_to_show(database, attempt)  # fails before the reply starts

    def content() -> Iterator[bytes]:
        with monitor.read(run) as database:
            reader = SeriesReader(database, attempts_to_show(database, attempt))
            keys = reader.keys()
            columns = [_spare_name("step", keys), _spare_name("timestamp", keys), *keys]
            if format == "csv":
                yield _csv_header(columns)
            for table in reader.tables(keys):
                yield _csv_rows(table) if format == "csv" else _json_lines(table, columns)

    return StreamingResponse(content(), media_type="text/csv" if format == "csv" else "application/x-ndjson")


def _spare_name(name: str, keys: Sequence[str]) -> str:
    return _spare_name(f"_{name}", keys) if name in keys else name


def _rows(table: Table) -> list[list[float | str | None]]:
    """None where a key was not logged."""
    rows: list[list[float | str | None]] = table.values.tolist()
    for row, column in np.argwhere(~np.isfinite(table.values)).tolist():
        rows[row][column] = json_number(float(table.values[row, column]))
    for row, column in np.argwhere(~table.logged).tolist():
        rows[row][column] = None
    axes = zip(table.steps.tolist(), table.times_ns.tolist(), rows, strict=True)
    return [[step, round(time_ns * 1e-9, 3) or None, *row] for step, time_ns, row in axes]


def _csv_header(columns: Sequence[str]) -> bytes:
    text = io.StringIO()
    # An apostrophe keeps a spreadsheet from running a key as a formula.
    csv.writer(text).writerow(f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in columns)
    return text.getvalue().removesuffix("\r\n").encode() + b"\n"


def _csv_rows(table: Table) -> bytes:
    """Rows hold only numbers, so their JSON is CSV but for its punctuation, and ten times quicker to make."""
    return msgspec.json.Encoder().encode_lines(_rows(table)).translate(None, b'[]"').replace(b"null", b"")


def _json_lines(table: Table, columns: Sequence[str]) -> bytes:
    shown = np.column_stack([np.ones(len(table.steps), bool), table.times_ns > 0, table.logged]).tolist()
    records = [
        dict(compress(zip(columns, row, strict=True), mask)) for row, mask in zip(_rows(table), shown, strict=True)
    ]
    return msgspec.json.Encoder().encode_lines(records)
