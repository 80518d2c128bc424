"""Counts what ingest does."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wire import Stored


class Traffic:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        requests = Counter("rlmonitor_ingest_requests", "Uploads.", ["outcome"], registry=registry)
        batches = Counter("rlmonitor_ingest_batches", "Batches in uploads.", ["outcome"], registry=registry)
        self._requests = {outcome: requests.labels(outcome) for outcome in ("stored", "refused", "failed")}
        self._stored, self._repeated = batches.labels("stored"), batches.labels("repeated")
        self._bytes = Counter("rlmonitor_ingest_bytes", "Size of uploads.", registry=registry)
        self._seconds = Histogram("rlmonitor_ingest_seconds", "Time to store an upload.", registry=registry)

    @contextmanager
    def request(self, size: int) -> Iterator[None]:
        self._bytes.inc(size)
        try:
            with self._seconds.time():
                yield
        except Exception as error:
            self._requests["refused" if isinstance(error, BadInput) else "failed"].inc()
            raise
        self._requests["stored"].inc()

    def count(self, stored: Stored) -> None:
        self._stored.inc(stored.stored)
        self._repeated.inc(stored.repeated)
