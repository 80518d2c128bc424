from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from rlmonitor.profiles.results import Capture, Timeline, Total
from rlmonitor.profiles.summaries import inner_ranges, kernels_by_role, outer_stages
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
    inner = inner_ranges(result.captures)[:TOP_ROWS]
    yield from table("Ranges inside the stages", "Range,>Count,>Time", map(_total_row, inner))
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
    for stage in outer_stages(captures)[: 2 * TOP_ROWS]:
        parts = stage.compute_us, stage.communication_us, stage.idle_us
        shares = [f"{part / sum(parts):.0%}" if sum(parts) else None for part in parts]
        yield shorten(stage.name, 40), stage.count, duration(stage.median_us), duration(stage.longest_us), *shares


def _total_row(total: Total) -> tuple[str, str, str]:
    return shorten(total.name, 64), f"{total.count:,}", duration(total.total_us)


def _kernel_rows(captures: list[Capture]) -> Iterator[Sequence[object]]:
    roles = kernels_by_role(captures)
    for each in roles:
        for place, total in enumerate(each.kernels[: max(TOP_ROWS // len(roles), 3)]):
            yield "" if place else each.role, *_total_row(total)
