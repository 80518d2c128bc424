"""Columns by name from one of Ascend's CSV files, as the profiler wrote it or as a spreadsheet saved it again."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rlmonitor.profiles.spans import Ints, ints
from rlmonitor.profiles.trace_events import nanoseconds
from rlmonitor.schema.errors import BadInput

ROWS_AT_ONCE = 20_000
TITLE_LINES = 20

_NO_VALUE = {"", "N/A", "NA", "NULL", "null", "-"}
_TIME = re.compile(r"\d+(\.\d*)?|\d\.\d{14,}[eE]\+?\d+")  # a shorter exponent form has lost its microseconds


def _key(title: str) -> str:
    return re.sub(r"[^a-z]", "", title.lower())


class Rows:
    """Some rows of a sheet. A column that the file lacks reads as empty cells."""

    def __init__(self, header: list[str], rows: list[list[str]], decimal_comma: bool) -> None:
        self._header, self._rows, self._decimal_comma = header, rows, decimal_comma

    def text(self, title: str) -> list[str]:
        if _key(title) not in self._header:
            return [""] * len(self._rows)
        column = self._header.index(_key(title))
        return [row[column].strip() for row in self._rows]

    def amounts(self, title: str, unit: int) -> NDArray[np.float64]:
        """NaN for an empty cell."""
        cells = self._numbers(title)
        try:
            amounts: NDArray[np.float64] = np.rint(np.array([float(cell or "nan") for cell in cells]) * unit)
        except ValueError as error:
            raise BadInput(f"column {title}: {error}") from error
        if (np.abs(amounts) > 2**56).any():
            raise BadInput(f"column {title}: a value is too large to be a size")
        return amounts

    def times(self, title: str, empty: int) -> Ints:
        cells = self._numbers(title)
        if bad := next((cell for cell in cells if cell and not _TIME.fullmatch(cell)), None):
            raise BadInput(f"column {title}: {bad[:40]!r} is not a time with all its microseconds")
        times = nanoseconds([(cell or "0").encode() for cell in cells])
        return ints(np.where([bool(cell) for cell in cells], times, empty))

    def _numbers(self, title: str) -> list[str]:
        cells = ["" if cell in _NO_VALUE else cell for cell in self.text(title)]
        return [cell.replace(",", ".") for cell in cells] if self._decimal_comma else cells


def read_sheet(path: Path, required: Sequence[str]) -> Iterator[Rows]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, separator = _header(islice(file, TITLE_LINES), required)
        filled = (row for row in csv.reader(file, delimiter=separator) if "".join(row).strip())
        while rows := list(islice(filled, ROWS_AT_ONCE)):
            for row in rows:
                if len(row) < len(header) or "".join(row[len(header) :]).strip():
                    raise BadInput(f"truncated or damaged: a row has {len(row)} of {len(header)} cells")
            yield Rows(header, rows, decimal_comma=separator == ";")


def _header(lines: Iterator[str], required: Sequence[str]) -> tuple[list[str], str]:
    for line in lines:
        for separator in ",;\t|":
            header = [_key(title) for title in next(csv.reader([line], delimiter=separator), [])]
            if all(_key(title) in header for title in required):
                while not header[-1]:
                    header.pop()
                return header, separator
    raise BadInput(f"it has no header with the columns {', '.join(required)}")
