"""Tables with a column for each key, or with a row for each step, key and value."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from rlmonitor.importers.logs.model import Row, Values
from rlmonitor.importers.logs.numbering import Numbering, plain_name, step_key
from rlmonitor.importers.logs.rewards import find_reward_key
from rlmonitor.importers.logs.text import Columns, number, whole_lines
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.signals import meaning_of

_DELIMITERS = ",;\t|"
_HEAD_CHARS = 1 << 18  # in which the header must be
_HEAD_ROWS = 50
_KEY_COLUMNS = ("key", "tag", "metric", "name")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+,\d+(?:[eE][-+]?\d+)?\s*")
_FORMATTED = re.compile(r"[-+(－]?\d[\d\s.,'’．]*[-)%]?")


class CsvTable:
    format = "CSV"
    exit_code: int | None = None

    def __init__(self) -> None:
        self._delimiter = ""
        self._header: list[str] = []
        self._columns = Columns()
        self._numbering = Numbering()

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        text, used = whole_lines(data, final)
        skip = 0 if self._header else self._find_header(text[:_HEAD_CHARS])
        if skip is None:
            return [], 0
        table = _split(self._without_cut_cell(text).replace("\N{MINUS SIGN}", "-"), self._delimiter)
        if self._delimiter != "," and "," in text:
            table = ([_with_point(cell) for cell in cells] for cells in table)
        try:
            return self._numbering.rows(list(self._records(islice(table, skip, None)))), used
        except csv.Error as error:
            raise BadInput(f"not valid CSV: {error}") from error

    def _without_cut_cell(self, text: str) -> str:
        """A short last line with no line end was half written."""
        start = max(text.rfind("\n"), text.rfind("\r")) + 1
        if start < len(text) and text.count(self._delimiter, start) < len(self._header) - 1:
            return text[: max(start, text.rfind(self._delimiter, start))]
        return text

    def _find_header(self, head: str) -> int | None:
        """How many rows to skip. A title or notes may come before the header."""
        candidates = []
        for delimiter in _DELIMITERS:
            try:
                table = list(islice(_split(head, delimiter), _HEAD_ROWS))
            except csv.Error:
                continue
            for position, cells in enumerate(table):
                names = _names(cells)
                if names and (following := next(filter(_has_number, table[position + 1 :]), None)):
                    known = bool(step_key(names)) + bool(find_reward_key(names))
                    if known or len(names) == len(following) > 1:
                        candidates.append(
                            (known, len(names) >= len(following), -position, len(names), delimiter, names)
                        )
        if not candidates:
            return None
        _, _, before, _, self._delimiter, self._header = max(candidates, key=lambda candidate: candidate[:4])
        return 1 - before

    def _records(self, table: Iterator[list[str]]) -> Iterator[Values]:
        step, key_column, value_name = self._layout()
        for cells in table:
            values = self._columns.values(self._header, cells)
            if len(values) < len(cells):
                self._refuse_formatted(cells, values)
            values.pop("", None)  # the index that pandas writes
            if step and step not in values:  # a note, a row of totals, or the header of rows appended later
                if (names := _names(cells)) and step_key(names):
                    self._header = names
                    step, key_column, value_name = self._layout()
                if not step_key(values):
                    continue
            if value_name in values and len(cells) > key_column:
                values[cells[key_column].strip()] = values.pop(value_name)
            if values:
                yield values

    def _refuse_formatted(self, cells: list[str], values: Values) -> None:
        """`1,024` and `(0.5)` have more than one reading, and leaving them out would hide a signal's worst steps."""
        for key, cell in zip(self._header, cells, strict=False):
            if cell and key not in values and _FORMATTED.fullmatch(cell.rstrip()) and _matters(key):
                raise BadInput(
                    f"{cell!r} in column {key!r} is not a plain number. Save the table with no number formatting"
                )

    def _layout(self) -> tuple[str | None, int, str | None]:
        """The step's column and, in a long table, the position of the key and the name of the value."""
        names = [plain_name(name) for name in self._header]
        key = next((names.index(name) for name in _KEY_COLUMNS if name in names), None)
        if key is None or "value" not in names:
            return step_key(self._header), 0, None
        return step_key(self._header), key, self._header[names.index("value")]


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text.replace("\0", ""), newline=""), delimiter=delimiter, skipinitialspace=True)


def _names(cells: list[str]) -> list[str]:
    """Empty unless the row could be a header."""
    names = [cell.strip() for cell in cells]
    return names if any(names) and not _has_number(names) else []


def _has_number(cells: list[str]) -> bool:
    return any(number(_with_point(cell)) is not None for cell in cells)


def _matters(key: str) -> bool:
    return bool(meaning_of(key) or step_key([key]) or find_reward_key([key]))


def _with_point(cell: str) -> str:
    return cell.replace(",", ".") if "," in cell and _DECIMAL_COMMA.fullmatch(cell) else cell
