"""Tells where a log's steps start again: at a resume from a checkpoint, or at a fresh start in the same file."""

from array import array
from bisect import bisect_right, insort
from collections.abc import Iterable

from rlmonitor.importers.logs.model import Row

# How many logged steps a reward may lie behind, and still belong to the same attempt.
_SLACK_OF_A_LATE_LINE = 3
_SLACK_OF_A_REPEATED_STEP = 1


class Attempts:
    """Only rewards decide, since validation and timings are often logged late. There is no look-ahead."""

    def __init__(self, reward_key: str) -> None:
        self._reward_key = reward_key
        self._steps: list[int] = []  # that have a reward in this attempt, in order
        self._printed: set[int] = set()  # hashes of their rows
        self._undecided: list[Row] = []  # went back with no reward, as validation does right after a resume

    def split(self, rows: Iterable[Row], final: bool = True) -> list[list[Row]]:
        """The first list continues the current attempt, and each later one starts another."""
        attempts: list[list[Row]] = [[]]
        for row in rows:
            if self._reward_key in row.values:
                if self._restarts(row):
                    attempts.append([])
                attempts[-1] += self._undecided
                attempts[-1].append(row)
                self._undecided.clear()
            elif self._undecided or (self._steps and row.step < self._steps[-1]):
                self._undecided.append(row)
            else:
                attempts[-1].append(row)
        if final:
            attempts[-1] += self._undecided
            self._undecided.clear()
        return attempts

    def _restarts(self, row: Row) -> bool:
        content = hash((row.step, array("d", row.values.values()).tobytes()))
        position = bisect_right(self._steps, row.step)
        repeated = position > 0 and self._steps[position - 1] == row.step
        slack = _SLACK_OF_A_REPEATED_STEP if repeated else _SLACK_OF_A_LATE_LINE
        restarts = len(self._steps) - position > slack and content not in self._printed
        if restarts:
            self._steps, self._printed = [], set()
        if restarts or not repeated:
            insort(self._steps, row.step)
        self._printed.add(content)
        return restarts
