"""Results as tables. The JSON has every row; these have the ones that fit a screen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from rlmonitor.profiles.results import Capture, Check, DeviceMemory, Experts, Heatmap, Memory, Stage, Timeline
from rlmonitor.profiles.units import duration, plain, shorten, size

TOP_ROWS = 10
SHADES = " ░▒▓█"
HEATMAP_ROWS, HEATMAP_COLUMNS = 64, 128


def _table(title: str, columns: str, rows: Iterable[Sequence[object]]) -> Iterator[RenderableType]:
    """`columns` is a list with commas, where `>` marks figures. Users' text is never read as markup."""
    heads = [
        Column(name[1:], justify="right", no_wrap=True) if name.startswith(">") else Column(name, overflow="fold")
        for name in columns.split(",")
    ]
    table = Table(*heads, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*(Text("-" if cell is None else plain(str(cell))) for cell in row))
    if table.row_count:
        yield from (Text(plain(title), style="bold"), table, Text())


def _share(part: float, whole: float) -> str | None:
    return f"{duration(part)} {part / whole:4.0%}" if whole else None


def timeline(result: Timeline) -> Iterator[RenderableType]:
    def since(time_ns: int) -> str:
        return duration((time_ns - result.start_ns) / 1000)

    def parts(capture: Capture) -> list[str | None]:
        return [_share(us, capture.device_us) for us in (capture.compute_us, capture.communication_us, capture.idle_us)]

    yield from _table(
        "Captures (communication is the part that no computation overlaps, memory copies included)",
        "Capture,>Start,>Length,>Compute,>Communication,>Idle",
        ((c.title(), since(c.start_ns), duration((c.end_ns - c.start_ns) / 1000), *parts(c)) for c in result.captures),
    )
    yield from _table("Stages", "Stage,>Count,>Median,>Longest,>Compute,>Comm.,>Idle", _stage_rows(result.captures))
    yield from _table("Top kernels", "Role,Kernel,>Calls,>Time", _kernel_rows(result.captures))
    yield from _table(
        "Stragglers",
        "Capture,Stage,>Behind,Cause",
        ((s.title(), shorten(s.stage, 40), duration(s.behind_us), s.cause) for s in result.stragglers[:TOP_ROWS]),
    )
    yield from _table(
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
        named[stage.name].append(stage)
    for name, stages in sorted(named.items(), key=lambda item: -sum(s.end_ns - s.start_ns for s in item[1]))[:20]:
        lengths = [(stage.end_ns - stage.start_ns) / 1000 for stage in stages]
        parts = [
            sum(part) for part in zip(*((s.compute_us, s.communication_us, s.idle_us) for s in stages), strict=True)
        ]
        shares = [f"{part / sum(parts):.0%}" if sum(parts) else None for part in parts]
        yield shorten(name, 40), len(stages), duration(median(lengths)), duration(max(lengths)), *shares


def _kernel_rows(captures: list[Capture]) -> Iterator[Sequence[object]]:
    roles = dict.fromkeys(capture.role for capture in captures if capture.kernels)
    for role in roles:
        calls: Counter[str] = Counter()
        time: dict[str, float] = defaultdict(float)
        for kernel in (kernel for capture in captures if capture.role == role for kernel in capture.kernels):
            calls[kernel.name] += kernel.count
            time[kernel.name] += kernel.total_us
        for place, name in enumerate(sorted(time, key=lambda name: -time[name])[: max(TOP_ROWS // len(roles), 3)]):
            yield "" if place else role, shorten(name, 64), f"{calls[name]:,}", duration(time[name])


def memory(result: Memory) -> Iterator[RenderableType]:
    yield from _table(
        "Memory",
        "Device,>Peak allocated,>At,>Peak reserved,>Never released",
        (
            (
                device.title(),
                size(device.peak_allocated_bytes),
                duration((device.peak_ns - device.start_ns) / 1000),
                None if device.peak_reserved_bytes is None else size(device.peak_reserved_bytes),
                f"{size(device.unreleased_bytes)} in {device.unreleased_blocks:,}",
            )
            for device in result.devices
        ),
    )
    device = max(result.devices, key=lambda device: device.peak_allocated_bytes)
    rows: list[Sequence[object]] = [(o.operator, f"{o.blocks:,}", size(o.bytes)) for o in device.at_peak[:TOP_ROWS]]
    if rest := device.at_peak[TOP_ROWS:]:
        rows.append(("(other operators)", f"{sum(o.blocks for o in rest):,}", size(sum(o.bytes for o in rest))))
    if device.untracked_bytes:
        rows.append(("(in no recorded block)", None, size(device.untracked_bytes)))
    yield from _table(f"Live at the highest peak: {device.title()}", "Operator,>Blocks,>Size", rows)
    yield from _table("Its largest blocks", "Operator,>Size,>Allocated,>Released,Called from", _block_rows(device))


def _block_rows(device: DeviceMemory) -> Iterator[Sequence[object]]:
    def when(time_ns: int | None, otherwise: str) -> str:
        return otherwise if time_ns is None else duration((time_ns - device.start_ns) / 1000)

    for block in device.blocks[:TOP_ROWS]:
        stack = [] if block.stack is None else device.stacks[block.stack]
        own = [frame for frame in stack if ".py(" in frame and "torch/" not in frame and "torch_npu/" not in frame]
        caller = next(("/".join(frame.split("/")[-2:]) for frame in own or stack), None)
        lifetime = when(block.allocated_ns, "earlier"), when(block.released_ns, "never")
        yield block.operator, size(block.bytes), *lifetime, caller


def experts(result: Experts) -> Iterator[RenderableType]:
    yield from _table(
        f"Expert load, read as {result.encoding} (imbalance is a layer's busiest expert over its mean)",
        "Dump,>Layers,>Experts,>Mean imbalance,>Worst,>Unused",
        (
            (
                *(heatmap.title(), len(heatmap.tokens), len(heatmap.tokens[0])),
                *(f"{heatmap.mean_imbalance:.2f}", f"{heatmap.worst_imbalance:.2f}", f"{heatmap.unused_share:.0%}"),
            )
            for heatmap in result.heatmaps
        ),
    )
    hottest = sorted(((h, cell) for h in result.heatmaps for cell in h.hottest), key=lambda pair: -pair[1].times_mean)
    yield from _table(
        "Hottest experts",
        "Dump,>Layer,>Expert,>Tokens,>Times the mean",
        ((h.title(), c.layer, c.expert, f"{c.tokens:,}", f"{c.times_mean:.2f}") for h, c in hottest[:TOP_ROWS]),
    )
    worst = max(result.heatmaps, key=lambda heatmap: heatmap.worst_imbalance)
    title = f"Most uneven: {worst.title()} ({SHADES[-1]} is each layer's busiest expert)"
    yield from _table(title, ">Layer,>Imbalance,Experts", _shaded_rows(worst))


def _shaded_rows(heatmap: Heatmap) -> Iterator[Sequence[object]]:
    for layer, tokens in enumerate(heatmap.tokens[:HEATMAP_ROWS]):
        together = -(-len(tokens) // HEATMAP_COLUMNS)
        cells = [max(tokens[first : first + together]) for first in range(0, len(tokens), together)]
        shades = "".join(SHADES[-(-count * (len(SHADES) - 1) // (max(cells) or 1))] for count in cells)
        yield layer, f"{heatmap.imbalance[layer]:.2f}", shades.replace(" ", "·")


def check(result: Check) -> Iterator[RenderableType]:
    reasons = {file.path: file.reason for file in result.skipped}
    for file in result.files:
        if file.status != "not read":
            yield Text.assemble((f"{file.status:<9}", "green" if file.status == "ok" else "red"), plain(file.path))
            missing = [f"missing: {', '.join(file.missing)}"] if file.missing else []
            problem = [reasons[file.path]] if file.path in reasons else []
            yield from (Text(f"{'':<9}  {plain(line)}") for line in file.found + missing + problem)
    foreign = [file for file in result.files if file.status == "not read" and not file.format]
    yield from (Text(f"{'ignored':<9}{plain(file.path)}", style="dim") for file in foreign[: 2 * TOP_ROWS])
    count = Counter(file.status for file in result.files)
    read = f"{count['ok']} ok, {count['unusable']} unusable"
    yield Text(f"\n{read}, {count['not read'] - len(foreign)} other files of these captures, {len(foreign)} ignored")
