"""Exports phases from the store, a load at a time. Ingest never waits for it, and an outage loses nothing."""

import logging
import time
from dataclasses import dataclass, field

from rlmonitor.schema.errors import MonitorError, NotFound
from rlmonitor.schema.runs import Attempt
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.otlp.endpoint import Endpoint
from rlmonitor.server.otlp.tail import Position, Rooted, Tail
from rlmonitor.store.attempts import read_attempts
from rlmonitor.store.notes import read_note, write_note

log = logging.getLogger("rlmonitor")
_NOTE = "exported_spans"
_SPANS_A_REQUEST = 512
_RETRY_SECONDS = 2


@dataclass
class _Progress:
    """Of one run. Attempts go by their start, which differs if the run is removed and comes back."""

    saved: dict[int, Position] | None
    tails: dict[int, Tail] = field(default_factory=dict)
    unsent: list[tuple[Attempt, list[Rooted]]] = field(default_factory=list)


class SpanExport:
    def __init__(self, monitor: Monitor, url: str) -> None:
        self._monitor, self._endpoint = monitor, Endpoint(url, monitor.settings.otlp)
        self._runs: dict[str, _Progress] = {}
        self._unchecked = {each.run for each in monitor.summaries() if not each.unreadable}  # may have spans left
        self._retry_at = 0.0

    def export_spans(self) -> None:
        open_runs = {run.name for run in self._monitor.open_runs()}
        names, self._unchecked = open_runs | self._runs.keys() | self._unchecked, set()
        for name in names:
            try:
                finished = self._export(name, is_open=name in open_runs) and name not in open_runs
            except NotFound:
                finished = True
            except MonitorError as error:
                log.warning("Can't export the phases of %s: %s", name, error)
                finished = True
            if finished:
                self._runs.pop(name, None)

    def _export(self, name: str, *, is_open: bool) -> bool:
        """Whether all is sent."""
        with self._monitor.read(name) as database:
            if name not in self._runs:
                self._runs[name] = _Progress(read_note(database, _NOTE, dict[int, Position]))
            progress = self._runs[name]
            if progress.saved is None and not is_open:  # it ended before export was turned on
                return True
            for attempt in read_attempts(database) if not progress.unsent else ():
                start = (progress.saved or {}).get(attempt.started_ns, Position())
                phases = progress.tails.setdefault(attempt.started_ns, Tail(start)).advance(database, attempt)
                starts = range(0, len(phases), _SPANS_A_REQUEST)
                progress.unsent += [(attempt, phases[at : at + _SPANS_A_REQUEST]) for at in starts]
        if progress.saved is None:
            self._save(name, progress, {})
        while progress.unsent and time.monotonic() >= self._retry_at:
            if not self._endpoint.send(name, *progress.unsent[0]):
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                break
            del progress.unsent[0]
        if not progress.unsent:
            self._save(name, progress, {started_ns: tail.resume_from for started_ns, tail in progress.tails.items()})
        return not progress.unsent and all(tail.done for tail in progress.tails.values())

    def _save(self, name: str, progress: _Progress, positions: dict[int, Position]) -> None:
        if positions != progress.saved:
            with self._monitor.write(name) as opened, opened.change():
                write_note(opened.writer.database, _NOTE, positions)
            progress.saved = positions
