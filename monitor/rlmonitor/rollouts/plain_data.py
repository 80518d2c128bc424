"""Data that JSON can hold."""

from collections.abc import Callable, Mapping
from typing import Any

from rlmonitor.schema.wording import encodable

_DEEPEST = 32
_MOST_VALUES = 1_000_000


def plain(value: Any) -> Any:
    """A copy made only of what JSON can hold. Any other object becomes its text."""
    if value is None:
        return None
    budget = _MOST_VALUES  # shared or circular references can make a small object endless

    def copy(value: Any, depth: int) -> Any:
        nonlocal budget
        budget -= 1
        if isinstance(value, str):
            budget -= len(value) // 64
            return encodable(str(value)) if budget > 0 else "…"
        if hasattr(value, "tolist"):
            if budget < 0 and getattr(value, "ndim", 0) > 0:
                return "…"
            value = value.tolist()
        if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
            return value
        if depth > _DEEPEST or budget < 0:
            return "…"
        if isinstance(value, Mapping):
            return {text_of(key): copy(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [copy(inner, depth + 1) for inner in value]
        return text_of(value)

    def text_of(value: Any) -> str:
        nonlocal budget
        text = str(value)
        budget -= len(text) // 64
        return encodable(text)

    return copy(value, 0)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Changes each string in plain data, keys included."""
    if isinstance(value, dict):
        return {change(key): map_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
