"""What every log is read into."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct

Values = dict[str, float]


class Row(Struct, gc=False):
    step: int
    time_ns: int  # 0 if the log has no times
    values: Values


class TrainingLog(Struct, kw_only=True):
    files: list[Path]
    format: str
    rows: list[Row]  # in the order that they were written
    reward_key: str

    def series(self, key: str) -> dict[int, float]:
        """The value last logged for each step, in the order of the steps."""
        return dict(sorted({row.step: row.values[key] for row in self.rows if key in row.values}.items()))


class Parser(Protocol):
    """Reads one file of one format, a piece at a time."""

    format: str
    exit_code: int | None  # set while the last thing read is the trainer's own word that it has ended

    def parse(self, data: bytes, final: bool) -> tuple[list[Row], int]:
        """The rows in `data` and the bytes used up. Unless `final`, the rest comes again with what follows it.

        Data of another format gives no rows.
        """
