"""Figures and names as people read them, in tables and pictures."""

import re

from rlmonitor.schema.wording import printable

_KERNEL_NOISE = re.compile(r"^void |\(anonymous namespace\)::|at::native::")


def duration(microseconds: float) -> str:
    for unit, size in ("s", 1e6), ("ms", 1e3):
        if abs(microseconds) >= size:
            return f"{microseconds / size:,.{1 if abs(microseconds) >= 100 * size else 2}f} {unit}"
    return f"{microseconds:.3g} µs" if microseconds else "0"


def size(count: int) -> str:
    for unit, power in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if count >= 1 << power:
            return f"{count / (1 << power):,.{2 if power == 30 else 1}f} {unit}"
    return f"{count} B"


def shorten(name: str, width: int) -> str:
    name = printable(_KERNEL_NOISE.sub("", name))
    return name if len(name) <= width else f"{name[: width - 1]}…"
