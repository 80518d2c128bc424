from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.profiles import spans
from rlmonitor.profiles.spans import Spans, covered_before, ints

intervals = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 15)).map(lambda pair: (pair[0], sum(pair))))


def of(pairs):
    return Spans.of([""] * len(pairs), [start for start, _ in pairs], [end for _, end in pairs])


@given(st.lists(intervals, max_size=4), st.sampled_from([1, 3, 1000]))
def test_covered_time_equals_counting_moments_in_windows_of_any_size(parts, at_once):
    moments = {moment for part in parts for start, end in part for moment in range(start, end)}
    with mock.patch.multiple(spans, SPANS_AT_ONCE=at_once, SAMPLED_EVERY=1):
        covered = covered_before([of(part) for part in parts], ints(range(-2, 80)))
    assert covered.tolist() == [sum(moment < time for moment in moments) for time in range(-2, 80)]


@given(intervals)
def test_outermost_spans_lie_inside_no_other(pairs):
    ordered = of(pairs).in_order()
    outer = ordered[ordered.outermost()]
    expected = {(a, b) for a, b in pairs if not any(c <= a and b <= d and (a, b) != (c, d) for c, d in pairs)}
    assert list(zip(outer.start.tolist(), outer.end.tolist(), strict=True)) == sorted(expected)
