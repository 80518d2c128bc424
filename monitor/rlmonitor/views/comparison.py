"""The differences between runs' configurations."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct


class Difference(Struct):
    setting: str
    values: list[str | None]  # as JSON, one for each run; None where it is not set


def differences(configs: Sequence[Mapping[str, object]]) -> list[Difference]:
    flat = [dict(_flatten(config)) for config in configs]
    rows = (Difference(name, [each.get(name) for each in flat]) for name in sorted(set().union(*flat)))
    return [row for row in rows if len(set(row.values)) > 1]


def _flatten(config: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in config.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            same = int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
            yield f"{prefix}{name}", msgspec.json.encode(same, order="sorted").decode()
