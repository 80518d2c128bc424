"""A stored rollout as the API and reports give it."""

from typing import Any, Literal

from rlmonitor.rollouts.packing import to_record
from rlmonitor.store.rollouts.reader import Located
from rlmonitor.views.json_numbers import json_number

Detail = Literal["full", "text", "preview"]
_PREVIEW_CHARS = 300


def to_reply(located: Located, detail: Detail) -> dict[str, Any]:
    """A per-token number that is not finite, such as that of a redacted token, becomes null."""
    place, rollout = located._asdict(), located.rollout
    del place["rollout"]
    reply: dict[str, Any] = place | {"reward": None, "group": None} | to_record(rollout)
    for name in ("reward", "advantage"):
        if reply.get(name) is not None:
            reply[name] = json_number(reply[name])
    for name in reply.keys() & {"rewards", "metrics"}:
        reply[name] = {key: json_number(value) for key, value in reply[name].items()}
    if detail == "preview":
        reply |= {"prompt": _preview(rollout.prompt), "response": _preview(rollout.response)}
        return {name: value for name, value in reply.items() if name not in ("messages", "info")}
    return reply


def _preview(text: str) -> str:
    """Prompts often start alike, and answers come last."""
    half = _PREVIEW_CHARS // 2
    return text if len(text) <= _PREVIEW_CHARS else f"{text[:half]} … {text[-half:]}"
