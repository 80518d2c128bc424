"""The recent history of one key."""

from bisect import bisect_left

KEPT_ROWS = 1024  # at least this many, and fewer than twice as many


class Series:
    """`steps` and `values` hold only finite values; `step` and `latest` are the last row, whatever it held."""

    __slots__ = ("count", "key", "latest", "signal", "step", "steps", "values")

    def __init__(self, key: str, signal: str) -> None:
        self.key = key
        self.signal = signal
        self.steps: list[int] = []
        self.values: list[float] = []
        self.count = 0  # of finite values, forgotten ones included
        self.step = -(2**63)
        self.latest = 0.0

    def add(self, step: int, value: float) -> bool:
        """Returns whether the value was finite."""
        self.step = step
        self.latest = value
        if not -1e100 < value < 1e100:  # past this, a square overflows
            return False
        self.steps.append(step)
        self.values.append(value)
        self.count += 1
        if not self.count % KEPT_ROWS:
            del self.steps[:-KEPT_ROWS], self.values[:-KEPT_ROWS]
        return True

    def index(self, step: int) -> int:
        """Of the first kept row at or after `step`."""
        return bisect_left(self.steps, step)

    def mean(self, rows: int, skip: int = 0) -> float:
        """Of the `rows` rows before the last `skip`, or of as many as there are."""
        recent = self.values[-rows - skip : -skip or None]
        return sum(recent) / len(recent)
