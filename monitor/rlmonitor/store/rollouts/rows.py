"""One rollout as a row."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from rlmonitor.schema.rollouts import PackedTokens, StoredRollout

TEXT = "prompt, response, messages"
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(StoredRollout).decode


def mark(text: str | None) -> int:
    """Stands for a text in a column. It is exact in JSON, and 0 means no text."""
    return 0 if text is None else 1 + int.from_bytes(blake2b(text.encode(), digest_size=6).digest(), "little")


def track_of(attempt: int, validation: bool) -> int:
    """An attempt's training and its validation are followed apart."""
    return 2 * attempt + validation


def to_cells(rollout: StoredRollout) -> tuple[str, str, bytes | None, bytes, bytes | None]:
    """For the columns from `prompt` on."""
    rest = msgspec.structs.replace(rollout, prompt="", response="", messages=[], per_token=None)
    messages = _encode(rollout.messages) if rollout.messages else None
    tokens = _encode(rollout.per_token) if rollout.per_token else None
    return rollout.prompt, rollout.response, messages, _encode(rest), tokens


def from_cells(
    prompt: str, response: str, messages: bytes | None, record: bytes, tokens: bytes | None, *, token_texts: bool
) -> StoredRollout:
    rollout = _decode(record)
    rollout.prompt, rollout.response = prompt, response
    rollout.messages = msgspec.msgpack.decode(messages) if messages else []
    rollout.per_token = _per_token(tokens, token_texts) if tokens else None
    return rollout


def _per_token(cell: bytes, with_texts: bool) -> PackedTokens:
    count, fields = msgspec.msgpack.decode(cell, type=tuple[int, dict[str, bytes]])
    if not with_texts and len(fields) > 1:  # alone, they are what gives the count
        fields.pop("tokens", None)
    return msgspec.convert((count, fields), PackedTokens)


def searched_text(prompt: str, response: str, messages: bytes | None) -> str:
    text = f"{prompt}\0{response}"
    if messages:
        text = "\0".join([text, *(each for each in _strings(msgspec.msgpack.decode(messages)) if each not in text)])
    return text.casefold()


def _strings(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            waiting += [inner for key, inner in value.items() if key not in ("role", "type")]
        elif isinstance(value, list):
            waiting += value
