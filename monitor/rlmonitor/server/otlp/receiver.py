"""Puts spans on their runs' timelines. They go straight to the store: no detector sees them, and no run starts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput, NotFound, TooLarge
from rlmonitor.schema.records import Phase, Process
from rlmonitor.server.monitor import Monitor
from rlmonitor.server.otlp import RECEIVER, RUN_ATTRIBUTE
from rlmonitor.server.otlp.encoding import Traces
from rlmonitor.server.otlp.spans import place_of, to_phase
from rlmonitor.store.senders import read_senders
from rlmonitor.store.timeline import TimelineReader, Window
from rlmonitor.store.writer import RunWriter

RUN_HEADER = "X-Rlmonitor-Run"
_OVERFLOW = "other spans"
_REASONS_SHOWN = 3


def receive(monitor: Monitor, request: Traces, default_run: str) -> ExportTraceServiceResponse:
    """Raises if no run was found for any span, since most senders show only a failure to their users."""
    by_run, rejected = _phases_by_run(request, default_run)
    homeless, known = 0, {summary.run for summary in monitor.summaries()}
    for run, phases in by_run.items():
        if run and run not in known and homeless >= _REASONS_SHOWN:  # looking for the nearest name is slow
            homeless += 1
            rejected["there are more runs that do not exist"] += len(phases)
            continue
        try:
            with monitor.write(run or _only_running(monitor)) as opened, opened.change():
                _store(opened.writer, list(phases.values()))
        except NotFound as error:
            homeless += 1
            rejected[str(error)] += len(phases)
    reasons = "; ".join(reason for reason, _ in rejected.most_common(_REASONS_SHOWN))
    if by_run and homeless == len(by_run):
        raise BadInput(reasons)
    reply = ExportTraceServiceResponse()
    if rejected:
        reply.partial_success.rejected_spans, reply.partial_success.error_message = rejected.total(), reasons
    return reply


def _phases_by_run(request: Traces, default_run: str) -> tuple[dict[str, dict[int, Phase]], Counter[str]]:
    """With how many spans were rejected, by reason."""
    by_run: dict[str, dict[int, Phase]] = defaultdict(dict)
    rejected: Counter[str] = Counter()
    room = limits.SPANS
    for source in request.resource_spans or ():
        groups = [scope.spans for scope in source.scope_spans or () if scope.spans]
        if (room := room - sum(map(len, groups))) < 0:
            raise TooLarge(f"the request is over the limit of {limits.SPANS:,} spans")
        place = place_of(source.resource if groups else None)
        for span in (span for group in groups for span in group):
            try:
                run, phase = to_phase(span, place)
                by_run[run or default_run][phase.id] = phase
            except BadInput as error:
                rejected[str(error)] += 1
    return by_run, rejected


def _only_running(monitor: Monitor) -> str:
    running = [summary.run for summary in monitor.summaries() if summary.state == "running"]
    if len(running) != 1:
        raise NotFound(
            f"{len(running)} runs are running, so spans must name theirs: set the resource attribute "
            f"{RUN_ATTRIBUTE} or the header {RUN_HEADER} to project/name"
        )
    return running[0]


def _store(writer: RunWriter, phases: Sequence[Phase]) -> None:
    attempts = writer.attempts.all
    reader = TimelineReader(writer.database, attempts)
    stored = _already_stored(writer, reader, phases)
    remaining = [phase for phase in phases if phase.id not in stored]
    _spare_the_trainers_names(remaining, "name", set(reader.names.names), limits.PHASE_NAMES)
    _spare_the_trainers_names(remaining, "lane", set(reader.lanes.names), limits.LANES)
    for attempt in reversed(attempts):
        since_ns = 0 if attempt is attempts[0] else attempt.started_ns
        if own := [phase for phase in remaining if (phase.end_ns or 0) >= since_ns]:
            remaining = [phase for phase in remaining if (phase.end_ns or 0) < since_ns]
            sender = writer.senders.of(attempt.attempt, RECEIVER, Process(id=RECEIVER))
            writer.parts_of(attempt).phases.add(sender.number, own)
            writer.senders.save(sender)
            writer.save(attempt)


def _already_stored(writer: RunWriter, reader: TimelineReader, phases: Sequence[Phase]) -> set[int]:
    """A sender whose connection dropped sends its spans again, perhaps in other batches or to a restarted server."""
    first_end_ns, last_start_ns = min(each.end_ns or 0 for each in phases), max(each.start_ns for each in phases)
    senders = [sender.number for sender in read_senders(writer.database, "name = ?", RECEIVER)]
    stored: set[int] = set()
    for chunk in reader.chunks(Window(first_end_ns, last_start_ns)):
        rows = reader.rows(chunk)
        for sender in senders:
            stored.update(rows["id"][(rows["sender"] == sender) & (rows["end_ns"] >= first_end_ns)].tolist())
    return stored


def _spare_the_trainers_names(phases: Sequence[Phase], field: str, known: set[str], limit: int) -> None:
    """Span names often hold URLs or ids. They may fill half of a run's table, and then share one name."""
    for phase in phases:
        name = getattr(phase, field)
        if len(known) < limit // 2:
            known.add(name)
        elif name not in known:
            phase.attributes = {**(phase.attributes or {}), f"span_{field}": name}
            setattr(phase, field, _OVERFLOW)
