from types import SimpleNamespace

import prometheus_client
from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.server.exporter.text import Family, label_text

TEXT = st.text(st.sampled_from('a é\\"\n\r{},=') | st.characters(codec="utf-8"), max_size=8)
LABELS = st.dictionaries(st.sampled_from(["a", "a_b", "ab", "Z", "_x", "run"]), TEXT, min_size=1)


@given(
    st.sampled_from(["counter", "gauge"]),
    TEXT,
    st.lists(st.tuples(LABELS, st.floats() | st.integers(0, 2**62) | st.booleans()), min_size=1, max_size=3),
)
def test_the_text_is_that_of_prometheus_client(kind, description, samples):
    ours, theirs = Family(kind, "name", description), prometheus_client.Metric("name", description, kind)
    for labels, value in samples:
        ours.add_line(label_text(labels), value)
        theirs.add_sample("name_total" if kind == "counter" else "name", labels, value)
    assert ours.text() == prometheus_client.generate_latest(SimpleNamespace(collect=lambda: [theirs]))
