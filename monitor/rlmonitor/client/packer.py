"""Empties the buffer into encoded, numbered batches."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, groupby, islice
from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from rlmonitor.client import guard
from rlmonitor.client.buffer import BUFFER, SeriesKey, StepRow
from rlmonitor.client.phases import phase
from rlmonitor.client.values import to_name, to_text
from rlmonitor.collector.clock import Clock
from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import Batch, Heartbeat, Metric, MetricKind, Phase, Process, Steps, Target
from rlmonitor.schema.redaction import redact_text
from rlmonitor.schema.wire import Parcel, Priority, pack

_STEP_BYTES_PER_BATCH = 1 * limits.MIB
_RECORDS_PER_BATCH = 4_000
_BATCH_BYTES = 4 * limits.MIB
_REMEMBERED_NAMES = 20_000


class Packer:
    def __init__(self, process: Process, clock: Clock) -> None:
        self.process = process
        self._clock = clock
        self._sequence = count()
        self._names: dict[object, str] = {}

    def parcel(self, priority: Priority, **content: Any) -> Parcel:
        return pack(Batch(sender=self.process, sequence=next(self._sequence), **content), priority)

    def drain(self, *, heartbeat: bool, leaving: bool = False) -> Iterator[Parcel]:
        with BUFFER.lock:
            steps, gauges, counters, histograms = BUFFER.steps, BUFFER.gauges, BUFFER.counters, BUFFER.histograms
            targets, total_steps, BUFFER.total_steps = BUFFER.targets, BUFFER.total_steps, None
            BUFFER.has_logged |= bool(steps)
            BUFFER.steps, BUFFER.step_bytes = [], 0
            BUFFER.gauges, BUFFER.counters, BUFFER.histograms, BUFFER.targets = {}, {}, {}, {}
        for blocks in self._step_blocks(steps):
            yield self.parcel(Priority.STEPS, steps=blocks)
        yield from self._rollouts(leaving)
        if total_steps is not None:
            yield self.parcel(Priority.STEPS, total_steps=total_steps)
        if targets:
            listed = [
                Target(address=address, job=job, labels=_labels(labels)) for (address, job), labels in targets.items()
            ]
            yield from self._parcels(Priority.STEPS, "targets", listed)
        metrics = [
            *(self._metric("gauge", series, value) for series, value in gauges.items()),
            *(self._metric("counter", series, value) for series, value in counters.items()),
            *(self._metric("histogram", series, each.total, each.buckets) for series, each in histograms.items()),
        ]
        yield from self._parcels(Priority.DETAIL, "metrics", [metric for metric in metrics if metric])
        for _ in range(0, len(BUFFER.phases), _RECORDS_PER_BATCH):  # in pieces, so that memory is freed as it goes
            with BUFFER.lock:
                ended = [BUFFER.phases.popleft() for _ in range(min(len(BUFFER.phases), _RECORDS_PER_BATCH))]
            yield from self._parcels(Priority.DETAIL, "phases", self._phases(ended))
        with BUFFER.lock:
            dropped, BUFFER.dropped = BUFFER.dropped, {}
        if dropped:
            yield self.parcel(Priority.STEPS, dropped=dropped)
        if heartbeat:
            yield self._heartbeat(leaving)

    def _rollouts(self, leaving: bool) -> Iterator[Parcel]:
        """A batch's figures are step scalars, and travel apart from its text and tokens."""
        with BUFFER.lock:
            queue = BUFFER.rollouts
            parts, queue.ready = queue.ready, []
            queue.held_bytes, queue.ready_bytes = queue.held_bytes - queue.ready_bytes, 0
        if leaving and queue.unfinished:
            guard.drop("rollouts_unfinished", "the last rollouts were still in their pipeline", queue.unfinished)
        heads = [replace(part, rollouts=[]) for part in parts if part.figures]
        for head in heads:
            assert head.figures
            head.figures.time_ns += self._clock.origin_ns
        yield from self._parcels(Priority.STEPS, "rollouts", heads)
        for part in parts:
            if part.rollouts:
                yield self.parcel(Priority.DETAIL, rollouts=[replace(part, part=part.part + 1, figures=None)])

    def _heartbeat(self, leaving: bool) -> Parcel:
        still_open = [
            each for each in list(BUFFER.open_phases.copy().values())[: limits.OPEN_PHASES] if not each.end_ns
        ]
        beat = Heartbeat(time_ns=self._clock.now_ns(), open_phases=self._phases(still_open), leaving=leaving)
        for each in beat.open_phases:
            each.end_ns = None
        parcel = self.parcel(Priority.DETAIL, heartbeat=beat)
        if len(parcel.payload) <= _BATCH_BYTES:
            return parcel
        for each in beat.open_phases:
            each.attributes = None  # they come when the phase ends
        return self.parcel(Priority.DETAIL, heartbeat=beat)

    def _parcels(self, priority: Priority, field: str, records: Sequence[object]) -> Iterator[Parcel]:
        if 0 < len(records) <= _RECORDS_PER_BATCH:
            parcel = self.parcel(priority, **{field: records})
            if len(parcel.payload) <= _BATCH_BYTES or len(records) == 1:
                yield parcel
                return
        if records:
            yield from self._parcels(priority, field, records[: len(records) // 2])
            yield from self._parcels(priority, field, records[len(records) // 2 :])

    def _step_blocks(self, rows: list[StepRow]) -> Iterator[list[Steps]]:
        origin, blocks, size = self._clock.origin_ns, [], 0
        for keys, alike in groupby(rows, key=itemgetter(2)):
            while some := list(islice(alike, max(1, _STEP_BYTES_PER_BATCH // (8 * len(keys) + 16)))):
                values = b"".join([row[3] for row in some])
                blocks.append(Steps(list(keys), [row[0] for row in some], [row[1] + origin for row in some], values))
                size += len(values) + 16 * len(some) + sum(map(len, keys))
                if size >= _STEP_BYTES_PER_BATCH // 2:
                    yield blocks
                    blocks, size = [], 0
        if blocks:
            yield blocks

    def _phases(self, phases: Sequence[phase]) -> list[Phase]:
        origin, own_lane, names, records = self._clock.origin_ns, self.process.lane, self._names, []
        for each in phases:
            try:
                lane = own_lane if each.lane is None else names.get(each.lane) or self._name(each.lane)
                record = Phase(
                    each.id,
                    each.outer.id if each.outer else 0,
                    lane,
                    names.get(each.name) or self._name(each.name),
                    each.start_ns + origin,
                    each.end_ns + origin,
                    each.error and to_text(redact_text(each.error[: 2 * limits.TEXT_CHARS])),
                    each.attributes and _attributes(each.attributes),
                )
            except (BadInput, TypeError) as error:
                guard.contain_in_background(error, "phase", records=bool(each.end_ns))
            else:
                records.append(record)
        return records

    def _metric(
        self, kind: MetricKind, series: SeriesKey, value: float, buckets: dict[int, int] | None = None
    ) -> Metric | None:
        try:
            return Metric(kind, self._name(series[0]), _labels(dict(series[1:])), value, buckets or {})  # type: ignore[arg-type]
        except BadInput as error:
            guard.contain_in_background(error, kind)
            return None

    def _name(self, given: object) -> str:
        if len(self._names) >= _REMEMBERED_NAMES:
            self._names.clear()
        name = self._names[given] = to_name(given)
        return name


def _within_limit(named: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if len(named) > limits.ATTRIBUTES:
        guard.drop("too_many_attributes", f"only {limits.ATTRIBUTES} attributes or labels are kept")
    return (
        (to_text(name, limits.NAME_CHARS) or "_", value) for name, value in islice(named.items(), limits.ATTRIBUTES)
    )


def _labels(labels: Mapping[str, object]) -> dict[str, str]:
    return {name: to_text(value) for name, value in _within_limit(labels)}


def _attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: to_text(value) if type(value) is str or (type(value) is int and abs(value) >= 2**63) else value
        for name, value in _within_limit(attributes)
    }
