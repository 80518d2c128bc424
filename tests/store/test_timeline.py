import tempfile
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.schema.records import Phase
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store import phases
from rlmonitor.store.attempts import read_attempts
from rlmonitor.store.timeline import TimelineReader, Window
from tests.support.uploads import Feed

spans = st.tuples(st.integers(1, 100), st.integers(0, 30), st.sampled_from(["a", "b"]), st.booleans())


@given(
    st.lists(st.lists(spans, max_size=5), max_size=6),
    st.builds(Window, st.integers(0, 60), st.integers(60, 140), st.sampled_from([None, "a", "unknown"])),
    st.integers(1, 30),
)
def test_a_window_gives_the_phases_that_overlap_it(uploads, window, limit):
    with tempfile.TemporaryDirectory() as root, mock.patch.object(phases, "_CHUNK_ROWS", 6):
        monitor = Monitor(Home(root), Settings())
        feed, sent = Feed(monitor.ingest), []
        for upload in uploads:
            for start, length, lane, marked in upload:
                number = len(sent) + 1
                sent.append(
                    Phase(number, 0, lane, "work", start, start + length, None, {"n": number} if marked else None)
                )
            feed.send(phases=sent[len(sent) - len(upload) :])
        with monitor.read("test/run") as database:
            found = TimelineReader(database, read_attempts(database)).phases(window, limit)
        monitor.close()
    matching = [
        each
        for each in sent
        if each.end_ns >= window.start_ns and each.start_ns <= window.end_ns and window.lane in (None, each.lane)
    ]

    def rank(each):
        return each.start_ns if window.start_ns else -each.end_ns

    assert sorted(map(rank, found)) == sorted(map(rank, matching))[:limit]
    assert len({each.id for each in found}) == len(found)
    for each in found:
        original = sent[each.id - 1]
        assert (each.lane, each.start_ns, each.attributes) == (
            original.lane,
            original.start_ns,
            original.attributes or {},
        )
