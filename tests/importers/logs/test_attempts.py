import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.importers.logs import Row
from rlmonitor.importers.logs.attempts import Attempts


def rows(steps):
    """A negative step stands for a row of validation."""
    return [Row(abs(step), 0, {"reward" if step >= 0 else "val": float(index)}) for index, step in enumerate(steps)]


@pytest.mark.parametrize(
    "attempts",
    [
        [[0, 0, 1, 1, 2, 2]],
        [[1, 2, 5, 3, 4, 6]],
        [[1, 2, 3, 2, 4]],
        [[1, 2, 3, 4, 5, 6, -1, 7, -2]],
        [[1, 2, 3], [1, 2, 3, 4]],
        [[10, 20, 30, 40, 50], [-20, 30, 40]],
        [[1001, 1002, 1003, 1004], [1, 2]],
    ],
)
def test_only_a_real_restart_splits(attempts):
    steps = [step for attempt in attempts for step in attempt]
    split = Attempts("reward").split(rows(steps))
    assert [[row.step for row in attempt] for attempt in split] == [list(map(abs, each)) for each in attempts]


def test_lines_printed_twice_are_no_restart():
    assert len(Attempts("reward").split(rows(range(10)) * 2)) == 1


@given(st.lists(st.integers(-9, 9), max_size=30))
def test_row_by_row_equals_all_at_once(steps):
    splitter, attempts = Attempts("reward"), [[]]
    for piece, final in [*(([row], False) for row in rows(steps)), ([], True)]:
        continued, *started = splitter.split(piece, final)
        attempts[-1] += continued
        attempts += started
    assert attempts == Attempts("reward").split(rows(steps))
    assert [row for attempt in attempts for row in attempt] == rows(steps)
