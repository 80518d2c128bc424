from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from rich.console import RenderableType

from rlmonitor.profiles.cluster import without_replica
from rlmonitor.profiles.results import Capture, Stage, Timeline, Total
from rlmonitor.profiles.terminal.table import TOP_ROWS, table
from rlmonitor.profiles.units import duration, shorten


def _share(part: float, whole: float) -> str | None:
    return f"{duration(part)} {part / whole:4.0%}" if whole else None


def timeline(result: Timeline) -> Iterator[RenderableType]:
    def since(time_ns: int) -> str:
        return duration((time_ns - result.start_ns) / 1000)

    def parts(capture: Capture) -> list[str | None]:
        return [_share(us, capture.device_us) for us in (capture.compute_us, capture.communication_us, capture.idle_us)]

    yield from table(
        "Captures (communication is the part that no computation overlaps, memory copies included)",
        "Capture,>Start,>Length,>Compute,>Communication,>Idle",
        ((c.title(), since(c.start_ns), duration((c.end_ns - c.start_ns) / 1000), *parts(c)) for c in result.captures),
    )
    yield from table("Stages", "Stage,>Count,>Median,>Longest,>Compute,>Comm.,>Idle", _stage_rows(result.captures))
    yield from table("Ranges inside the stages", "Range,>Count,>Time", _inner_rows(result.captures))
    yield from table("Top kernels", "Role,Kernel,>Calls,>Time", _kernel_rows(result.captures))
    yield from table(
        "Stragglers",
        "Capture,Stage,>Behind,Cause",
        ((s.title(), shorten(s.stage, 40), duration(s.behind_us), s.cause) for s in result.stragglers[:TOP_ROWS]),
    )
    yield from table(
        "Gaps, when no rank was in a stage",
        "From,To,>Start,>Length",
        (
            (shorten(g.before, 40), shorten(g.after, 40), since(g.start_ns), duration((g.end_ns - g.start_ns) / 1000))
            for g in result.gaps[:TOP_ROWS]
        ),
    )


def _stage_rows(captures: list[Capture]) -> Iterator[Sequence[object]]:
    named: dict[str, list[Stage]] = defaultdict(list)
    for stage in (stage for capture in captures for stage in capture.stages if stage.depth == 0):
        named[without_replica(stage.name)].append(stage)
    for name, stages in sorted(named.items(), key=lambda item: -sum(s.end_ns - s.start_ns for s in item[1]))[:20]:
        lengths = [(stage.end_ns - stage.start_ns) / 1000 for stage in stages]
        parts = [
            sum(part) for part in zip(*((s.compute_us, s.communication_us, s.idle_us) for s in stages), strict=True)
        ]
        shares = [f"{part / sum(parts):.0%}" if sum(parts) else None for part in parts]
        yield shorten(name, 40), len(stages), duration(median(lengths)), duration(max(lengths)), *shares


def _summed(totals: Iterable[Total], most: int) -> list[tuple[str, str, str]]:
    calls: Counter[str] = Counter()
    time: dict[str, float] = defaultdict(float)
    for total in totals:
        calls[total.name] += total.count
        time[total.name] += total.total_us
    top = sorted(time, key=lambda name: -time[name])[:most]
    return [(shorten(name, 64), f"{calls[name]:,}", duration(time[name])) for name in top]


def _inner_rows(captures: list[Capture]) -> list[tuple[str, str, str]]:
    outer = {stage.name for capture in captures for stage in capture.stages if stage.depth == 0}
    return _summed(
        (total for capture in captures for total in capture.stage_totals if total.name not in outer), TOP_ROWS
    )


def _kernel_rows(captures: list[Capture]) -> Iterator[Sequence[object]]:
    kernels: dict[str, list[Total]] = defaultdict(list)
    for capture in filter(lambda capture: capture.kernels, captures):
        kernels[without_replica(capture.role)] += capture.kernels
    for role, totals in kernels.items():
        for place, row in enumerate(_summed(totals, max(TOP_ROWS // len(kernels), 3))):
            yield "" if place else role, *row
