import tempfile
from contextlib import contextmanager
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store import scalars
from rlmonitor.store.attempts import read_attempts
from rlmonitor.store.downsample import choose_points
from rlmonitor.store.series import SeriesReader
from tests.support.uploads import Feed

rows = st.tuples(st.integers(0, 12), st.dictionaries(st.sampled_from("abc"), st.floats(allow_nan=False), min_size=1))
attempts = st.lists(st.lists(st.lists(rows, min_size=1, max_size=4), max_size=4), min_size=1, max_size=3)


@contextmanager
def stored(all_uploads, settle_rows=5):
    """The server restarts after every upload."""
    with tempfile.TemporaryDirectory() as root, mock.patch.object(scalars, "_SETTLE_ROWS", settle_rows):
        monitor = Monitor(Home(root), Settings())
        for uploads in all_uploads:
            feed = Feed(monitor.ingest)
            for upload in uploads:
                monitor.close()
                feed.log(upload)
        with monitor.read("test/run") as database:
            yield SeriesReader(database, read_attempts(database)), monitor.open_runs()[0].newest[1].scalars.latest
        monitor.close()


def expected_series(all_uploads, key, first_values):
    series = {}
    for uploads in all_uploads:
        logged = [row for upload in uploads for row in upload]
        own = dict(
            (reversed if first_values else list)([(step, values[key]) for step, values in logged if key in values])
        )
        if logged:
            first = min(step for step, _ in logged)
            series = {step: value for step, value in series.items() if step < first + bool(own)} | own
    return dict(sorted(series.items()))


@given(attempts, st.booleans())
def test_series_are_what_was_logged_stitched_across_attempts(all_uploads, first_values):
    with stored(all_uploads) as (reader, latest):
        tables = list(reader.tables("abc", first_values=first_values))
        for column, key in enumerate("abc"):
            expected = expected_series(all_uploads, key, first_values)
            series = reader.series(key, first_values=first_values)
            assert list(zip(series.steps, series.values, strict=True)) == list(expected.items())
            in_tables = [value for table in tables for value in table.values[table.logged[:, column], column]]
            assert in_tables == list(expected.values())
    assert latest == {key: value for upload in all_uploads[-1] for _, values in upload for key, value in values.items()}


def test_a_resumed_verl_run_keeps_the_reward_of_its_checkpoints_step():
    before = [[(step, {"reward": 1}) for step in range(1, 9)]]
    after = [[(5, {"val": 2}), (6, {"reward": 2})]]
    with stored([before, after]) as (reader, _):
        assert reader.series("reward").values.tolist() == [1, 1, 1, 1, 1, 2]


@given(st.lists(st.floats(), min_size=1, max_size=200), st.integers(1, 40))
def test_downsampling_keeps_ends_and_extremes(values, points):
    values = np.array(values)
    chosen = choose_points(values, points)
    assert len(chosen) <= points
    assert (np.diff(chosen) > 0).all()
    assert chosen[-1] == len(values) - 1
    if points >= 4:
        assert chosen[0] == 0
        assert np.isnan(values[chosen]).any() == np.isnan(values).any()
        if not np.isnan(values).any():
            assert (values[chosen].min(), values[chosen].max()) == (values.min(), values.max())
