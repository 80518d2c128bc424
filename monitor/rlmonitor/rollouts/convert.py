"""Turns what users pass into a checked `Rollout` that shares no memory with it."""

import hashlib
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from rlmonitor.rollouts.plain_data import plain
from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.rollouts import MAX_TOKENS, TOKEN_ARRAYS, TOKEN_FIELDS, Reason, Rollout
from rlmonitor.schema.wording import encodable

RolloutLike = Rollout | Mapping[str, Any]
_FIELDS = frozenset(Rollout.__struct_fields__)
_SEQUENCES = (list, np.ndarray)  # the usual ones, which are quicker to know


def fields_of(given: RolloutLike) -> Mapping[str, Any]:
    if isinstance(given, Rollout):
        return {name: getattr(given, name) for name in Rollout.__struct_fields__}
    if isinstance(given, (dict, Mapping)):  # a dict is known sooner
        return given
    raise BadInput(f"expected a Rollout or a dict, not {type(given).__name__}")


def to_rollout(given: RolloutLike) -> Rollout:
    """A dict's unknown keys go to `info`. A prompt or a response may be a list of chat messages."""
    fields = fields_of(given)
    get = fields.get
    count = token_count(fields)
    unknown = {name: value for name, value in fields.items() if name not in _FIELDS}
    prompt, response = plain(get("prompt")), plain(get("response"))
    arrays: dict[str, Any] = {name: _array(get(name), name, dtype) for name, dtype in TOKEN_ARRAYS.items()}
    return Rollout(
        prompt=_as_text(prompt, "prompt"),
        response=_as_text(response, "response"),
        reward=number(get("reward"), "reward"),
        group=label(get("group")),
        rewards=named_numbers(get("rewards"), "rewards"),
        advantage=number(get("advantage"), "advantage"),
        task_id=label(get("task_id")),
        data_source=label(get("data_source")),
        model_version=whole(get("model_version"), "model_version"),
        finish_reason=label(get("finish_reason")),
        length=length_of(fields, count),
        turns=turns_of(fields),
        messages=_as_messages(plain(get("messages"))) or _conversation(prompt, response),
        metrics=named_numbers(get("metrics"), "metrics"),
        info=plain({**unknown, **_mapping(get("info"), "info")}),
        kept=[reason for reason in kept if reason in get_args(Reason)] if isinstance(kept := get("kept"), list) else [],
        redacted=get("redacted") is True,
        cut=get("cut") is True,
        prompt_ids=_array(get("prompt_ids"), "prompt_ids", "<i4"),
        tokens=_strings(get("tokens")),
        **arrays,
    )


def checked(rollout: Rollout) -> Rollout:
    """For a rollout that has been through users' steps, which may have put anything in it."""
    return msgspec.structs.replace(to_rollout(rollout), index=rollout.index, group_size=rollout.group_size)


def token_count(fields: Mapping[str, Any]) -> int | None:
    """The one length of the per-token fields, read without touching their data."""
    lengths = {}
    for name in TOKEN_FIELDS:
        if (data := fields.get(name)) is not None:
            if getattr(data, "ndim", 1) != 1 or (type(data) not in _SEQUENCES and not _is_sequence(data)):
                raise BadInput(f"`{name}` must be a flat list, array or tensor, with one entry for each token")
            lengths[name] = len(data)
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"`{name}` has {length}" for name, length in lengths.items())
        raise BadInput(f"the per-token fields must each cover the response's tokens, but {found}")
    count = next(iter(lengths.values()), None)
    if count and count > MAX_TOKENS:
        raise TooLarge(f"a response has {count:,} tokens, and the limit is {MAX_TOKENS:,}")
    return count


def _is_sequence(data: object) -> bool:
    return hasattr(data, "__len__") and not isinstance(data, (str, dict))


def length_of(fields: Mapping[str, Any], count: int | None) -> int | None:
    return count if count is not None and fields.get("cut") is not True else _size(fields.get("length"), "length")


def turns_of(fields: Mapping[str, Any]) -> int | None:
    if (turns := fields.get("turns")) is not None:
        return _size(turns, "turns")
    for name in ("messages", "response"):
        if isinstance(messages := fields.get(name), list) and messages:
            return sum(isinstance(each, Mapping) and each.get("role") == "assistant" for each in messages)
    return None


def last_words(prompt: Any) -> str:
    """What tells a prompt from others, with nothing copied: its text, or its last message's."""
    if isinstance(prompt, list) and prompt and isinstance(prompt[-1], Mapping):
        prompt = prompt[-1].get("content")
    return prompt if isinstance(prompt, str) else ""


def number(value: Any, name: str) -> float | None:
    try:
        return None if value is None else float(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise BadInput(f"`{name}` must be a number, and this {type(value).__name__} is not one") from None


def whole(value: Any, name: str) -> int | None:
    figure = number(value, name)
    if figure is not None and not (figure.is_integer() and abs(figure) <= limits.STEP_MAGNITUDE):
        raise BadInput(f"`{name}` must be a whole number, not {figure}")
    return None if figure is None else int(figure)


def _size(value: Any, name: str) -> int | None:
    size = whole(value, name)
    if size is not None and size < 0:
        raise BadInput(f"`{name}` can't be negative")
    return size


def label(value: Any) -> str | None:
    """A name that is too long, such as a prompt used as a group, becomes a digest: a cut might halve a secret."""
    if value is None:
        return None
    text = encodable(str(value.tolist() if hasattr(value, "tolist") else value))
    return text if len(text) <= limits.NAME_CHARS // 2 else hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def named_numbers(value: Any, name: str) -> dict[str, float]:
    if value is None:
        return {}
    figures = ((key, number(each, f"{name}[{key!r}]")) for key, each in _mapping(value, name).items())
    return {str(label(key)): figure for key, figure in figures if figure is not None}


def _mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise BadInput(f"`{name}` must be a dict, not {type(value).__name__}")
    return value or {}


def _as_messages(value: Any, name: str = "messages") -> list[dict[str, Any]]:
    if value is not None and not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise BadInput(f"`{name}` must be {'' if name == 'messages' else 'text or '}a list of chat messages")
    return value or []


def _as_text(value: Any, name: str) -> str:
    if isinstance(value, (str, int, float)):
        return str(value)
    return "\n\n".join(filter(None, (_content(message.get("content")) for message in _as_messages(value, name))))


def _content(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in content)
    return "" if content is None else str(content)


def _conversation(prompt: Any, response: Any) -> list[dict[str, Any]]:
    if not isinstance(prompt, list) and not isinstance(response, list):
        return []
    asked = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}] * bool(prompt)
    return asked + (
        response if isinstance(response, list) else [{"role": "assistant", "content": response}] * bool(response)
    )


def _strings(tokens: Any) -> list[str] | None:
    if tokens is None:
        return None
    strings = tokens.tolist() if hasattr(tokens, "tolist") else list(tokens)
    try:
        joined = "".join(strings)
    except TypeError:
        raise BadInput("`tokens` must be strings: numbers belong in `token_ids`") from None
    return strings if encodable(joined) == joined else [encodable(token) for token in strings]


def _array(data: Any, name: str, dtype: str) -> NDArray[Any] | None:
    if data is None:
        return None
    if hasattr(data, "detach"):  # a tensor; numpy has no bfloat16
        data = data.detach().cpu()
        data = (data.float() if data.is_floating_point() else data).numpy()
    elif type(data) is list:
        with suppress(struct.error, OverflowError):  # three times quicker than numpy, where every entry is a number
            code = "i" if dtype == "<i4" else "d"
            data = np.frombuffer(struct.Struct(f"{len(data)}{code}").pack(*data), code)
    try:
        array = np.array(data, dtype=np.float32 if name == "action_mask" and isinstance(data, list) else dtype)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"`{name}` must hold only {'whole ' * (dtype == '<i4')}numbers") from None
    if array.ndim != 1:
        raise BadInput(f"`{name}` must be flat, with one entry for each token, and its shape is {array.shape}")
    return array.astype(dtype, copy=False)
