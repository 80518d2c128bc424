"""A run's configuration as plain data, with its secrets taken out."""

import argparse
import dataclasses
import enum
import math
from collections.abc import Mapping, Sequence, Set
from typing import Any

import msgspec

from rlmonitor.client import guard
from rlmonitor.client.values import to_plain, to_text
from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.redaction import REDACTED, names_a_secret, redact_text

_DEPTH = 24
_TEXT_CHARS = 16_384


def plain_config(config: object, token: str) -> dict[str, Any]:
    plain = {} if config is None else _plain(config, token, 0)
    if not isinstance(plain, dict):
        raise BadInput(f"config must be a mapping, a dataclass or a namespace, not {type(config).__name__}")
    while len(msgspec.msgpack.encode(plain)) > limits.CONFIG_BYTES:
        largest = max(plain, key=lambda name: len(msgspec.msgpack.encode(plain[name])))
        del plain[largest]
        guard.drop("config_too_large", f"the configuration is over 1 MiB, so {largest!r} is left out")
    return plain


def _plain(value: Any, token: str, depth: int) -> Any:
    if depth > _DEPTH:
        return "..."
    if (fields := _fields(value)) is not None:
        return {
            to_text(name): REDACTED if _is_secret(str(name), inner) else _plain(inner, token, depth + 1)
            for name, inner in fields.items()
        }
    if isinstance(value, Sequence | Set) and not isinstance(value, str | bytes):
        items = [_plain(item, token, depth + 1) for item in value]
        # As in a command line: ["--api-key", "..."].
        flags = [isinstance(item, str) and item.startswith("--") and names_a_secret(item) for item in items]
        return [REDACTED if after_flag else item for after_flag, item in zip([False, *flags], items, strict=False)]
    plain = to_plain(value.value if isinstance(value, enum.Enum) else value)
    if plain is None or (not isinstance(plain, str) and abs(plain) < 2**63 and math.isfinite(plain)):
        return plain
    return scrub(str(plain), token)[:_TEXT_CHARS]


def scrub(text: str, token: str) -> str:
    """A token too short to be a secret is not looked for: it would match ordinary words."""
    return to_text(redact_text(text.replace(token, REDACTED) if len(token) >= 8 else text), len(text) * 6)


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if type(value).__module__.startswith("omegaconf") and isinstance(value, Mapping):
        return {name: _resolved(value, name) for name in value}
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, argparse.Namespace) or type(value).__name__ == "SimpleNamespace":
        return dict(vars(value))
    for method in ("model_dump", "to_dict"):
        if callable(getattr(type(value), method, None)):
            return _fields(getattr(value, method)())
    return None


def _resolved(node: Mapping[Any, Any], name: Any) -> Any:
    try:
        return node[name]
    except Exception:  # OmegaConf raises for a missing value or a broken interpolation
        return "???"


def _is_secret(name: str, value: object) -> bool:
    if not names_a_secret(name) or value is None or isinstance(value, bool) or (isinstance(value, str) and not value):
        return False
    return not isinstance(value, int | float) or "passw" in name.lower() or "secret" in name.lower()
