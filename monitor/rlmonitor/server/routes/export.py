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

from rlmonitor.server.replies import OneAttempt, RunParameter, TheMonitor, streamed
from rlmonitor.store.attempts import attempts_to_show
from rlmonitor.store.series import SeriesReader, Table
from rlmonitor.views.json_numbers import json_numbers

router = APIRouter(prefix="/api/v1", tags=["runs"])
_PIECE_CELLS = 25_000  # few enough to stay in the processor's cache
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@router.get("/export")
def export(
    run: RunParameter, monitor: TheMonitor, format: Literal["csv", "jsonl"] = "csv", attempt: OneAttempt = None
) -> StreamingResponse:
    """A row for each step: `step`, `timestamp` in Unix seconds, and the keys."""

    def content() -> Iterator[bytes]:
        with monitor.read(run) as database:
            reader = SeriesReader(database, attempts_to_show(database, attempt))
            keys = reader.keys()
            columns = [_spare_name("step", keys), _spare_name("timestamp", keys), *keys]
            if format == "csv":
                yield _csv_header(columns)
            rows = 1 + _PIECE_CELLS // len(columns)
            for table in reader.tables(keys):
                for start in range(0, len(table.steps), rows):
                    piece = table[start : start + rows]
                    yield _csv_rows(piece) if format == "csv" else _json_lines(piece, columns)

    return streamed(content(), "text/csv" if format == "csv" else "application/x-ndjson")


def _spare_name(name: str, keys: Sequence[str]) -> str:
    return _spare_name(f"_{name}", keys) if name in keys else name


def _rows(table: Table) -> list[list[float | str | None]]:
    """None where a key was not logged."""
    cells = table.values
    if not (table.logged.all() and np.isfinite(cells).all()):
        cells, odd = cells.astype(object), ~np.isfinite(cells)
        cells[odd] = np.array(json_numbers(table.values[odd]), object)
        cells[~table.logged] = None
    rows: list[list[float | str | None]] = cells.tolist()
    for row, step, time_ns in zip(rows, table.steps.tolist(), table.times_ns.tolist(), strict=True):
        row[:0] = step, round(time_ns * 1e-9, 3) or None
    return rows


def _csv_header(columns: Sequence[str]) -> bytes:
    text = io.StringIO()
    # An apostrophe keeps a spreadsheet from running a key as a formula.
    csv.writer(text).writerow(f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in columns)
    return text.getvalue().removesuffix("\r\n").encode() + b"\n"


def _csv_rows(table: Table) -> bytes:
    """Rows hold only numbers, so their JSON is CSV but for its punctuation, and ten times quicker to make."""
    lines = b"".join([msgspec.json.encode(row)[1:-1] + b"\n" for row in _rows(table)])
    return (lines.replace(b"null", b"") if b"n" in lines else lines).replace(b'"', b"")  # one byte is found quicker


def _json_lines(table: Table, columns: Sequence[str]) -> bytes:
    shown = np.column_stack([np.ones(len(table.steps), bool), table.times_ns > 0, table.logged])
    records = (
        dict(zip(columns, row, strict=True) if mask.all() else compress(zip(columns, row, strict=True), mask.tolist()))
        for row, mask in zip(_rows(table), shown, strict=True)
    )
    return msgspec.json.Encoder().encode_lines(records)
