from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from rlmonitor.profiles.results import DeviceMemory, Memory
from rlmonitor.profiles.terminal.table import TOP_ROWS, table
from rlmonitor.profiles.units import duration, size


def memory(result: Memory) -> Iterator[RenderableType]:
    yield from table(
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
    yield from table(f"Live at the highest peak: {device.title()}", "Operator,>Blocks,>Size", rows)
    yield from table("Its largest blocks", "Operator,>Size,>Allocated,>Released,Called from", _block_rows(device))


def _block_rows(device: DeviceMemory) -> Iterator[Sequence[object]]:
    def when(time_ns: int | None, otherwise: str) -> str:
        return otherwise if time_ns is None else duration((time_ns - device.start_ns) / 1000)

    for block in device.blocks[:TOP_ROWS]:
        stack = [] if block.stack is None else device.stacks[block.stack]
        own = [frame for frame in stack if ".py(" in frame and "torch/" not in frame and "torch_npu/" not in frame]
        caller = next(("/".join(frame.split("/")[-2:]) for frame in own or stack), None)
        lifetime = when(block.allocated_ns, "earlier"), when(block.released_ns, "never")
        yield block.operator, size(block.bytes), *lifetime, caller
