"""PromQL's plain selectors: `name{label="value", other=~"pattern"}[5m]`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import re2  # type: ignore[import-untyped]

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.limits import MIB

_NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
_STRING = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|`[^`]*`"""
_MATCHER = re.compile(rf"\s*({_NAME})\s*(=~|!~|!=|=)\s*({_STRING})\s*(?:,|(?=\}}))")
_HEAD = re.compile(rf"\s*({_NAME})?\s*(\{{)?")
_TAIL = re.compile(r"\s*(?:\[((?:[0-9]{1,12}(?:ms|[smhdwy]))+)\]\s*)?")
_ESCAPE = re.compile(rb"""\\([abfnrtv\\"']|x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})?""")
_MOST_MATCHERS = 32  # a compiled pattern can take megabytes
_PIECE = re.compile(r"\\.|\{", re.DOTALL)
_MOST_EXPANSIONS = 32  # in one pattern. RE2 expands each to kilobytes before it minds its own limit
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


@dataclass(frozen=True)
class Matcher:
    label: str
    matches: Callable[[str], object]
    negated: bool


@dataclass(frozen=True)
class Selector:
    matchers: tuple[Matcher, ...]
    range_seconds: float | None = None

    def admits(self, label: str, value: str) -> bool:
        own = (each for each in self.matchers if each.label == label)
        return all(bool(each.matches(value)) != each.negated for each in own)

    def among(self, label: str, values: Iterable[str]) -> list[str]:
        return [value for value in values if self.admits(label, value)]


def parse_selector(text: str) -> Selector:
    refusal = BadInput(
        f'this datasource takes one plain selector, such as step_scalar{{run="project/name", key="loss"}}, and '
        f"{text[:200]!r} is not one. For functions and operators, use the Prometheus datasource"
    )
    head = _HEAD.match(text)
    assert head is not None
    matchers, position = [_matcher("__name__", "=", head[1])] if head[1] else [], head.end()
    if head[2]:
        while len(matchers) < _MOST_MATCHERS and (found := _MATCHER.match(text, position)):
            matchers.append(_matcher(found[1], found[2], _unquote(found[3])))
            position = found.end()
        rest = text[position:].lstrip()
        if not rest.startswith("}"):
            raise refusal
        position = len(text) - len(rest) + 1
    tail = _TAIL.fullmatch(text, position)
    if tail is None or not matchers:
        raise refusal
    parts = re.findall(r"([0-9]+)([a-z]+)", tail[1] or "")
    return Selector(tuple(matchers), sum(int(count) * _SECONDS[unit] for count, unit in parts) if parts else None)


def _matcher(label: str, operator: str, value: str) -> Matcher:
    return Matcher(label, _compile(label, value) if "~" in operator else value.__eq__, operator.startswith("!"))


def _compile(label: str, pattern: str) -> Callable[[str], object]:
    """RE2, as in Prometheus. Python's own engine can take years over a short pattern, with every thread stopped."""
    if sum(piece in ("{", "\\p", "\\P") for piece in _PIECE.findall(pattern)) > _MOST_EXPANSIONS:
        raise BadInput(f"the pattern for {label} has more than {_MOST_EXPANSIONS} Unicode classes and counted repeats")
    options = re2.Options()
    options.max_mem = min(MIB // 2 + 32 * len(pattern), 8 * MIB)  # a long list of names needs more
    options.dot_nl, options.never_capture, options.log_errors = True, True, False
    try:
        matches: Callable[[str], object] = re2.compile(pattern, options).fullmatch
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")[:200]
        raise BadInput(f"the pattern for {label} is not a regular expression: {cause}") from None
    return matches


def _unquote(literal: str) -> str:
    if literal.startswith("`"):
        return literal[1:-1]
    try:
        return _ESCAPE.sub(_unescape, literal[1:-1].encode()).decode()
    except UnicodeError:
        raise BadInput(f"{literal[:200]!r} is not a valid string: check its backslashes") from None


def _unescape(escape: re.Match[bytes]) -> bytes:
    """As in Go, `\\u` gives a character, and the others give a byte."""
    return escape[0].decode("unicode_escape").encode("utf-8" if escape[0][1:2] in b"uU" else "latin-1")
