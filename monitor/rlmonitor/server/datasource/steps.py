"""Scalars over the training step, which stands where Prometheus has the time in seconds."""

from sqlite3 import Connection

from rlmonitor.schema.runs import RunSummary
from rlmonitor.schema.signals import pick_keys
from rlmonitor.server.datasource.answer import MOST_POINTS, Answer
from rlmonitor.server.datasource.selectors import Selector
from rlmonitor.store.attempts import read_attempts
from rlmonitor.store.downsample import choose_points
from rlmonitor.store.series import SeriesReader


class Steps:
    """One run's series: by `key`, or by the `signal` that a key carries."""

    def __init__(self, database: Connection, run: RunSummary, selector: Selector, label: str) -> None:
        self._reader, self._label = SeriesReader(database, read_attempts(database)), label
        keys = self._reader.keys()
        self._keys = pick_keys(keys, run.reward_key) if label == "signal" else {key: key for key in keys}
        self._chosen = selector.among(label, self._keys)

    def label_sets(self) -> list[dict[str, str]]:
        return [{self._label: name} for name in self._chosen]

    def read(self, labels: dict[str, str], answer: Answer) -> None:
        for name in self._chosen:
            if not answer.has_room():
                return
            found = self._reader.series(self._keys[name])
            found = found[choose_points(found.values, MOST_POINTS)]
            if len(found):
                answer.add({**labels, self._label: name}, found.steps.tolist(), found.values)
