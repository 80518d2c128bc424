"""Finds secrets in prose and code.

`schema.redaction` is for configurations, and would maim these: "Basic trigonometry", `password = input()`.
"""

import re
from collections.abc import Iterable, Iterator

from rlmonitor.schema.errors import BadInput

Span = tuple[int, int]

# Each starts with a literal, which `re` scans for many times faster than for a choice. Where a pattern has a group
# named `secret`, only that part is the secret.
_START = r"(?<![A-Za-z0-9]{prefix})"
_BY_PREFIX = {
    "sk-": r"(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}",
    "hf_": r"[A-Za-z0-9]{20,}",
    "gh": r"(?:[pousr])_\w{20,}",
    "github_pat_": r"\w{20,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[a-z]-[\w-]{10,}",
    "wandb_v1_": r"\w{20,}",
    "AKIA": r"[A-Z0-9]{16}",
    "ASIA": r"[A-Z0-9]{16}",
    "AIza": r"[\w-]{35}",
    "eyJ": r"[\w-]{8,512}\.eyJ[\w-]{8,}\.[\w-]*",
}
_EXACT = [
    *(re.compile(prefix + _START.format(prefix=prefix) + rest, re.ASCII) for prefix, rest in _BY_PREFIX.items()),
    re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]{0,40}-----|\Z)"),
    re.compile(r"://[^/\s@:]{0,256}:(?P<secret>[^/\s@]{1,256})@"),
    re.compile(r"hooks\.slack\.com/services/(?P<secret>[\w/-]+)"),
]
# A quoted value, or a bare one with a digit in it: `password = input()` is code, and "the secret: practice" is prose.
_VALUE = (
    r"""\\?["']?[ \t]{0,4}[=:][ \t]{0,4}(?P<quote>\\?["'])?"""
    r"""(?P<secret>(?(quote)[^\s"'\\]{4,}|(?=[^\s"'&,;\\]{0,200}\d)[^\s"'&,;\\()\[\]{}<>]{8,}))"""
)
_ANY_CASE = [
    *(re.compile(name + _VALUE) for name in ("passw(?:or)?d", "secret", "key(?<=apikey)", "key(?<=[_-]key)", "token")),
    re.compile(r"bearer (?P<secret>(?=[\w.~+/=-]{0,200}\d)[\w.~+/=-]{12,})"),
    re.compile(r"""authorization\\?["']?: ?\\?["']?(?:basic|bearer|token) (?P<secret>[\w.~+/=-]{8,})"""),
]
# Only these kinds of `key` and `token` are secrets: `sort_key` and `eos_token` are not.
_QUALIFIED = re.compile(r"(?:api|access|auth|secret|private|session|refresh|hf|hub|github|rlmonitor)[_-]?\Z|[?&]\Z")


class SecretFinder:
    def __init__(self, patterns: Iterable[str], built_in: bool) -> None:
        self._built_in = built_in
        self._patterns = [_compile(position, pattern) for position, pattern in enumerate(patterns, 1)]

    def spans(self, text: str) -> Iterator[Span]:
        for pattern in self._patterns + (_EXACT if self._built_in else []):
            for match in pattern.finditer(text):
                start, end = match.span("secret" if "secret" in pattern.groupindex else 0)
                if end > start:
                    yield start, end
        if self._built_in:
            lower = text.encode("ascii", "replace").lower().decode()  # keeps each position
            for pattern in _ANY_CASE:
                for match in pattern.finditer(lower):
                    at = match.start()
                    named = not lower.startswith(("key", "token"), at) or _QUALIFIED.search(lower, max(0, at - 12), at)
                    if named and not lower.startswith(("(", "["), match.end()):  # a call or an index is code
                        yield match.span("secret")


def _compile(position: int, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:  # the pattern itself may be a secret
        raise BadInput(f"redaction pattern {position} is not a regular expression: {error}") from None
