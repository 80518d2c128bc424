"""The recent history of one key."""

from bisect import bisect_left
from statistics import median

KEPT_ROWS = 1024  # at least this many, and fewer than twice as many


class Series:
    """`steps` and `values` hold only finite values; `step` and `latest` are the last row, whatever it held."""

    __slots__ = ("broken_rows", "broken_step", "count", "key", "latest", "signal", "step", "steps", "values")

    def __init__(self, key: str, signal: str) -> None:
        self.key = key
        self.signal = signal  # the name of a signal or a family in the catalogue, or empty
        self.steps: list[int] = []
        self.values: list[float] = []
        self.count = 0  # of finite values, forgotten ones included
        self.step = -(2**64)
        self.latest = 0.0
        self.broken_rows = 0  # non-finite rows since the last finite one
        self.broken_step = 0  # the first of them

    def add(self, step: int, value: float) -> bool:
        """Returns whether the value was finite."""
        self.step = step
        self.latest = value
        if not -1e100 < value < 1e100:  # past this, sums of squares overflow
            if not self.broken_rows:
                self.broken_step = step
            self.broken_rows += 1
            return False
        self.broken_rows = 0
        self.steps.append(step)
        self.values.append(value)
        self.count += 1
        if not self.count % KEPT_ROWS:
            del self.steps[:-KEPT_ROWS], self.values[:-KEPT_ROWS]
        return True

    def index(self, step: int) -> int:
        """Of the first kept row at or after `step`."""
        return bisect_left(self.steps, step)

    def since(self, step: int) -> list[float]:
        return self.values[self.index(step) :]

    def mean(self, rows: int) -> float:
        recent = self.values[-rows:]
        return sum(recent) / len(recent)

    def median(self, rows: int) -> float:
        return median(self.values[-rows:])
