"""Lines and numbers, as the text formats write them."""

import re

import msgspec

from rlmonitor.importers.logs.model import Values

# A number as Python prints it, also quoted or inside `np.float64(...)` or `tensor(..., device='cuda:0')`.
NUMBER = re.compile(
    r"""\s*(?:[a-z][\w.]*(\())?['"]?"""
    r"([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf|infinity)\b)|(?:true|false)\b)"
    r"""['"]?(?(1)(?:,[^()]*)?\))\s*""",
    re.IGNORECASE | re.ASCII,
)
_FLOATS = list[float]  # msgspec parses them several times faster than `float`, but only in JSON's spelling
_FLAGS = {"true": 1.0, "false": 0.0}


def finished_bytes(data: bytes, final: bool) -> int:
    """Up to the end of the last finished line."""
    return len(data) if final else data.rfind(b"\n") + 1


def whole_lines(data: bytes, final: bool) -> tuple[str, int]:
    """The text of the finished lines, and its length in bytes."""
    end = finished_bytes(data, final)
    return data[:end].decode("utf-8-sig", "replace"), end


def number(text: str, *, then_anything: bool = False) -> float | None:
    match = NUMBER.match(text) if then_anything else NUMBER.fullmatch(text)
    if match is None:
        return None
    digits = match[2].lower()
    return _FLAGS[digits] if digits in _FLAGS else float(digits)


class Columns:
    """Pairs keys with printed numbers, quickly where a row looks like the one before it."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._awkward: set[int] = set()  # positions that have held more than a bare number

    def values(self, keys: list[str], cells: list[str]) -> Values:
        if keys != self._keys:  # otherwise rows share their keys, which saves memory and hashing
            self._keys, self._awkward = keys, set()
        if len(cells) == len(keys):
            bare = cells.copy()
            for position in self._awkward:
                bare[position] = "0"
            try:
                values = dict(zip(self._keys, msgspec.convert(bare, _FLOATS, strict=False), strict=True))
            except msgspec.ValidationError:
                pass
            else:
                for position in self._awkward:
                    if (value := number(cells[position]) if cells[position] else None) is None:
                        values.pop(keys[position], None)
                    else:
                        values[keys[position]] = value
                return values
        return self._one_by_one(cells)

    def _one_by_one(self, cells: list[str]) -> Values:
        values = {}
        for position, (key, cell) in enumerate(zip(self._keys, cells, strict=False)):
            try:
                values[key] = float(cell)
            except ValueError:
                self._awkward.add(position)
                if (value := number(cell)) is not None:
                    values[key] = value
        return values
