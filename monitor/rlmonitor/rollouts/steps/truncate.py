"""Shortens rollouts, and makes a step's sample fit its bytes. It follows redaction: half a secret matches nothing."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import msgspec

from rlmonitor.pipeline.registry import register_step
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.packing import pack_rollout, stored_bytes
from rlmonitor.rollouts.plain_data import map_text
from rlmonitor.rollouts.steps.options import ConfiguredStep
from rlmonitor.schema.rollouts import TOKEN_FIELDS, Rollout
from rlmonitor.settings.rollouts import AtLeastOne, RolloutSettings

_DEFAULTS = RolloutSettings()
_ENVELOPE_BYTES = 300  # the batch's counts
_FEWEST_CHARS = 16


@register_step("truncate")
class Truncate(ConfiguredStep):
    max_tokens: AtLeastOne = _DEFAULTS.max_tokens
    max_chars: AtLeastOne = _DEFAULTS.max_chars
    step_bytes: AtLeastOne | None = _DEFAULTS.step_bytes

    def __call__(self, batch: RolloutBatch) -> RolloutBatch:
        rollouts = [_shortened(rollout, self.max_tokens, self.max_chars) for rollout in batch.rollouts]
        if self.step_bytes is not None:
            figures = len(batch.outcomes) + _bytes(batch.scalars) + _bytes(batch.weights)
            rollouts = _fitted(rollouts, self.step_bytes - _ENVELOPE_BYTES - min(figures, self.step_bytes // 2))
        return replace(batch, rollouts=rollouts, step_bytes=self.step_bytes)


def _fitted(rollouts: list[Rollout], room: int) -> list[Rollout]:
    """The first group is shortened until it fits. Each later one is kept whole, or as text, or not at all."""
    kept: list[Rollout] = []
    for _, members in groupby(rollouts, lambda rollout: (rollout.group, rollout.group is None and rollout.index)):
        group = list(members)
        size = _size(group)
        if size > room and kept:
            group = [_shortened(rollout, 0, room) for rollout in group]
            size = _size(group)
        elif size > room:
            group, size = _squeezed(group, size, room)
        if size <= room:
            kept += group
            room -= size
    return kept


def _squeezed(group: list[Rollout], size: int, room: int) -> tuple[list[Rollout], int]:
    tokens = max(rollout.token_count for rollout in group)
    chars = max(max(len(each.prompt), len(each.response), _bytes(each.messages), _bytes(each.info)) for each in group)
    shorter = group
    while size > room and chars > _FEWEST_CHARS:
        scale = 0.9 * room / size
        tokens, chars = int(tokens * scale), max(int(chars * scale), _FEWEST_CHARS)
        shorter = [_shortened(rollout, tokens, chars) for rollout in group]
        size = _size(shorter)
    return shorter, size


def _size(group: list[Rollout]) -> int:
    return sum(stored_bytes(pack_rollout(rollout)) for rollout in group)


def _bytes(value: Any) -> int:
    return len(msgspec.msgpack.encode(value, enc_hook=str))


def _shortened(rollout: Rollout, tokens: int, chars: int) -> Rollout:
    changes: dict[str, Any] = {}
    for name in ("prompt", "response"):
        if len(text := getattr(rollout, name)) > chars:
            changes[name] = _without_middle(text, chars)
    if _bytes(rollout.messages) > chars:
        changes["messages"] = _within(rollout.messages, chars) or [{"role": "note", "content": "Too large to store."}]
    if _bytes(rollout.info) > chars:
        changes["info"] = _within(rollout.info, chars) or {"note": "Too large to store."}
    if rollout.token_count > tokens:
        changes["length"] = rollout.length or rollout.token_count
        for name in TOKEN_FIELDS:
            if (data := getattr(rollout, name)) is not None:
                changes[name] = data[:tokens] if tokens else None
    return msgspec.structs.replace(rollout, cut=True, **changes) if changes else rollout


def _without_middle(text: str, chars: int) -> str:
    """A prompt's question and a response's answer are at the end."""
    if len(text) <= chars:
        return text
    return f"{text[: chars // 2]}\n[… {len(text) - chars:,} characters cut …]\n{text[len(text) - (chars + 1) // 2 :]}"


def _within(value: Any, size: int) -> Any:
    """Shortens its longest strings. None if that is not enough."""
    chars = size
    while (chars := chars // 2) >= 4 * _FEWEST_CHARS:
        shorter = map_text(value, lambda text: _without_middle(text, chars))
        if _bytes(shorter) <= size:
            return shorter
    return None
