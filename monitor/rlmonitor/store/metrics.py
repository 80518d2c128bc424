"""The present value of each counter, gauge and histogram of an attempt."""

from collections import Counter
from sqlite3 import Connection

import msgspec

from rlmonitor.schema import limits
from rlmonitor.schema.records import Metric
from rlmonitor.schema.runs import Attempt
from rlmonitor.store.attempts import count_dropped

_decode = msgspec.msgpack.Decoder(Metric).decode


def read_metrics(database: Connection, attempt: int) -> list[Metric]:
    return [
        _decode(record) for (record,) in database.execute("SELECT record FROM metrics WHERE attempt = ?", (attempt,))
    ]


class MetricWriter:
    """For one attempt."""

    def __init__(self, database: Connection, attempt: Attempt) -> None:
        self._database, self._attempt = database, attempt
        self.current = {_series_of(metric): metric for metric in read_metrics(database, attempt.attempt)}
        self._label_sets = Counter(metric.name for metric in self.current.values())
        self._changed: set[bytes] = set()

    def add(self, metric: Metric) -> None:
        series = _series_of(metric)
        held = self.current.get(series)
        if held is None:
            if metric.name not in self._label_sets and len(self._label_sets) >= limits.METRIC_NAMES:
                return count_dropped(self._attempt, "too_many_metric_names", 1)
            if self._label_sets[metric.name] >= limits.LABEL_SETS or len(self.current) >= limits.METRIC_SERIES:
                return count_dropped(self._attempt, "too_many_label_sets", 1)
            self._label_sets[metric.name] += 1
        elif metric.kind != "gauge":
            sums = Counter(held.buckets) + Counter(metric.buckets) if metric.buckets else held.buckets
            buckets = {bucket: min(count, 2**62) for bucket, count in sums.items()}  # more could not be read back
            metric = Metric(metric.kind, metric.name, metric.labels, held.value + metric.value, buckets)
        self.current[series] = metric  # replaced, never changed: a scrape may be reading the old one
        self._changed.add(series)
        return None

    def save(self) -> None:
        rows = [
            (self._attempt.attempt, series, msgspec.msgpack.encode(self.current[series])) for series in self._changed
        ]
        self._database.executemany("INSERT OR REPLACE INTO metrics VALUES (?, ?, ?)", rows)
        self._changed.clear()


def _series_of(metric: Metric) -> bytes:
    return msgspec.msgpack.encode((metric.kind, metric.name, sorted(metric.labels.items())))
