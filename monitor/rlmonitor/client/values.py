"""Turns what callers pass into plain numbers and text, on their own thread, before it can change."""

from collections.abc import Iterator, Mapping

from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput

Plain = str | int | float | bool | None
PLAIN_TYPES = frozenset({str, int, float, bool, type(None)})


def to_number(value: object) -> float | None:
    """Reads Python and numpy numbers, and arrays and tensors of one element."""
    try:
        plain = value.item() if hasattr(value, "item") else value
        return None if isinstance(plain, (str, bytes)) else float(plain)  # type: ignore[arg-type]
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None


def require_number(value: object) -> float:
    number = to_number(value)
    if number is None:
        raise BadInput(f"expected a number, not {type(value).__name__}")
    return number


def to_step(step: object) -> int:
    number = require_number(step)
    if not number.is_integer() or abs(number) >= limits.STEP_MAGNITUDE:
        raise BadInput(f"a step must be a whole number, not {step!r}")
    return int(number)


def to_plain(value: object) -> Plain:
    if type(value) in PLAIN_TYPES:
        return value  # type: ignore[return-value]
    try:
        item = value.item()  # type: ignore[attr-defined]
    except (AttributeError, TypeError, ValueError, RuntimeError):
        return str(value)
    return item if type(item) in PLAIN_TYPES else str(item)


def to_text(value: object, limit: int = limits.TEXT_CHARS) -> str:
    """Text that can be encoded: a lone surrogate is written as its escape."""
    text = value if type(value) is str else str(to_plain(value))
    return (text if text.isascii() else text.encode(errors="backslashreplace").decode())[:limit]


def to_name(value: object) -> str:
    name = to_text(value, limits.NAME_CHARS + 1)
    if not 0 < len(name) <= limits.NAME_CHARS:
        raise BadInput(f"a name must have 1 to {limits.NAME_CHARS} characters, unlike {name[:40]!r}")
    return name


def flatten(values: Mapping[object, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Joins the keys of nested mappings with slashes."""
    for key, value in values.items():
        name = prefix + to_text(key)
        if isinstance(value, Mapping):
            yield from flatten(value, f"{name}/")
        else:
            yield name, value
