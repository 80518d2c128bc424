"""Removes secrets from all that is stored, so that none can be rebuilt from tokens, ids or probabilities."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from rlmonitor.pipeline.registry import register_step
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.convert import checked
from rlmonitor.rollouts.plain_data import map_text
from rlmonitor.rollouts.secrets import SecretFinder, Span
from rlmonitor.rollouts.steps.options import ConfiguredStep
from rlmonitor.schema.redaction import REDACTED, names_a_secret
from rlmonitor.schema.rollouts import REDACTED_ID, Rollout

_TEXT_FIELDS = (
    "prompt",
    "response",
    "messages",
    "info",
    "task_id",
    "data_source",
    "finish_reason",
    "rewards",
    "metrics",
)
_REVEALING = (
    "logprobs",
    "old_logprobs",
    "ref_logprobs",
    "rollout_logprobs",
    "values",
)  # with the model, they name a token
_SHORTEST_ECHO = 8  # a secret this long that is not a plain word is also removed where it recurs without its context
_MOST_ECHOES = 200


@register_step("redact")
class Redact(ConfiguredStep):
    patterns: list[str] = []  # noqa: RUF012 (msgspec copies it)
    secrets: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._finder = SecretFinder(self.patterns, self.secrets)

    def __call__(self, batch: RolloutBatch) -> RolloutBatch:
        if not self.patterns and not self.secrets:
            return batch
        scrubber = _Scrubber(self._finder, self.secrets)
        return replace(
            batch,
            probe=[],
            scalars={scrubber.text(key): value for key, value in batch.scalars.items()},
            weights={scrubber.text(key): weight for key, weight in batch.weights.items()},
            rollouts=[scrubber.rollout(checked(rollout)) for rollout in batch.rollouts],
        )


class _Scrubber:
    def __init__(self, finder: SecretFinder, by_name: bool) -> None:
        self._finder = finder
        self._by_name = by_name
        self._found: dict[str, list[Span]] = {}  # a group shares its prompt, and tokens repeat their response
        self._echoes: list[str] = []
        self._groups: dict[str, str] = {}

    def _learn(self, rollout: Rollout) -> dict[str, Any]:
        """Finds the secrets that may recur: a response can repeat a password that only the prompt labels.

        Returns the text fields, less what is kept under names such as `api_key`.
        """
        secrets: list[str] = []

        def scan(text: str) -> str:
            secrets.extend(text[start:end] for start, end in self._matches(text))
            return text

        def hide(text: str) -> str:
            secrets.append(text)
            return text and REDACTED

        fields = {name: getattr(rollout, name) for name in _TEXT_FIELDS}
        if self._by_name:
            fields |= {name: _map_named_secrets(fields[name], hide) for name in ("info", "messages")}
        map_text([_joined(rollout), *fields.values()], scan)
        distinctive = [each for each in dict.fromkeys(secrets) if len(each) >= _SHORTEST_ECHO and not each.isalpha()]
        self._echoes = distinctive[:_MOST_ECHOES]
        return fields

    def _matches(self, text: str) -> list[Span]:
        if text not in self._found:
            self._found[text] = list(self._finder.spans(text))
        return self._found[text]

    def _spans(self, text: str) -> list[Span]:
        return _merged([*self._matches(text), *_occurrences(text, self._echoes)])

    def text(self, text: str) -> str:
        parts, position = [], 0
        for start, end in self._spans(text):
            parts += [text[position:start], REDACTED]
            position = end
        return "".join(parts) + text[position:]

    def rollout(self, given: Rollout) -> Rollout:
        after = {name: map_text(value, self.text) for name, value in self._learn(given).items()}
        rollout = msgspec.structs.replace(given, prompt_ids=None, **after)
        changed = any(value != getattr(given, name) for name, value in after.items())
        if given.group is not None and self._spans(str(given.group)):
            rollout.group = self._groups.setdefault(str(given.group), f"{REDACTED} {len(self._groups) + 1}")
            changed = True
        rollout.redacted = self._tokens(given, rollout, changed) or changed or given.redacted
        return rollout

    def _tokens(self, given: Rollout, rollout: Rollout, text_changed: bool) -> bool:
        everything = slice(None)
        if given.tokens is None:
            # Ids can't be read here. They stay only beside text that stands for them, and had nothing to hide.
            if given.token_ids is not None and not (given.response or given.messages):
                rollout.token_ids = None
                return True
            if text_changed and given.token_count:
                _hide(rollout, [everything])
            return False
        joined = _joined(given)
        in_response = {given.response[start:end] for start, end in self._spans(given.response)}
        if not all(secret in joined for secret in in_response):  # the tokens spell it some other way
            rollout.tokens = [REDACTED, *[""] * (len(given.tokens) - 1)][: len(given.tokens)]
            _hide(rollout, [everything])
            return True
        spans = _merged([*self._spans(joined), *_occurrences(joined, in_response)])
        if spans:
            ranges = _covering(given.tokens, spans)
            rollout.tokens = list(given.tokens)
            for covered in ranges:
                rollout.tokens[covered] = [REDACTED, *[""] * (covered.stop - covered.start - 1)]
            _hide(rollout, ranges)
        return bool(spans)


def _joined(rollout: Rollout) -> str:
    """The tokens as one text, with a vocabulary's marks for whitespace read as whitespace."""
    return "".join(rollout.tokens or ()).replace("Ġ", " ").replace("▁", " ").replace("Ċ", "\n")


def _map_named_secrets(value: Any, change: Callable[[str], str], secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            name: _map_named_secrets(inner, change, secret or names_a_secret(name)) for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_map_named_secrets(inner, change, secret) for inner in value]
    return change(value) if secret and isinstance(value, str) else value


def _occurrences(text: str, secrets: Iterable[str]) -> list[Span]:
    return [match.span() for secret in secrets if secret in text for match in re.finditer(re.escape(secret), text)]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _covering(tokens: list[str], spans: list[Span]) -> list[slice]:
    """The tokens that touch the spans, with the empty ones that finish their last character."""
    ends = list(accumulate(map(len, tokens)))
    ranges = [(bisect_right(ends, start), bisect_right(ends, ends[bisect_left(ends, end)])) for start, end in spans]
    return [slice(*each) for each in _merged(ranges)]


def _hide(rollout: Rollout, ranges: list[slice]) -> None:
    for name in ("token_ids", *_REVEALING):
        if (array := getattr(rollout, name)) is not None:
            setattr(rollout, name, array := np.array(array))
            for covered in ranges:
                array[covered] = REDACTED_ID if name == "token_ids" else np.nan
