"""UNIPO's training logs: one JSON document, or JSON Lines that start with the header."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from rlmonitor.importers.rollouts.json_text import lines, parse
from rlmonitor.importers.rollouts.source import ImportedStep, Source, as_list, as_object, imported, step_of
from rlmonitor.rollouts.convert import named_numbers
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Rollout

_RESPONSE = {"reward": "reward", "advantage": "advantage", "response_text": "response", "response_length": "length"}
_TOKENS = {
    "ids": "token_ids",
    "strings": "tokens",
    "log_probs": "logprobs",
    "old_log_probs": "old_logprobs",
    "ref_log_probs": "ref_logprobs",
    "values": "values",
    "advantages": "advantages",
}


def is_header_line(record: dict[str, Any]) -> bool:
    return "algorithm" in record and record.get("type", "header") == "header" and "step" not in record


def read_document(source: Source, document: dict[str, Any]) -> Iterator[ImportedStep]:
    entries = as_list(document.get("entries"), "`entries`")
    blueprint = as_object(document.get("blueprint") or {}, "`blueprint`").get("prompts")
    numbered = ((f"entry {number}", entry) for number, entry in enumerate(entries, 1))
    return _read(source, as_object(document.get("header"), "`header`"), numbered, blueprint)


def read_lines(source: Source) -> Iterator[ImportedStep]:
    def entries() -> Iterator[tuple[str, Any]]:
        for line in rest:
            with source.record(position := f"line {line.number}"):
                yield position, parse(line.text)

    with source.path.open("rb") as file:
        rest = lines(file)
        header = parse(next(rest).text)
        header.pop("type", None)
        yield from _read(source, header, entries(), None)


def _read(
    source: Source, header: dict[str, Any], entries: Iterable[tuple[str, Any]], blueprint: Any
) -> Iterator[ImportedStep]:
    for position, entry in entries:
        result = None
        with source.record(position):
            step = step_of(as_object(entry, "an entry"))
            scalars: dict[str, float] = {}
            for name, value in as_object(entry.get("metrics") or {}, "`metrics`").items():
                with source.record(position):
                    scalars |= named_numbers({name: value}, "metrics")
            prompts = as_list(entry.get("prompts") or blueprint, "`prompts`")
            result = imported(_rollouts(source, position, prompts), step)
            result.scalars = scalars
        if result:
            result.config, header = header, {}
            yield result


def _rollouts(source: Source, entry: str, prompts: list[Any]) -> list[Rollout]:
    rollouts = []
    for group, prompt in enumerate(prompts, 1):
        with source.record(f"{entry}, prompt {group}"):
            for number, response in enumerate(
                as_list(as_object(prompt, "a prompt").get("responses"), "`responses`"), 1
            ):
                with source.record(f"{entry}, prompt {group}, response {number}"):
                    fields = _fields(as_object(response, "a response"))
                    rollouts.append(source.rollout(fields | {"prompt": prompt.get("prompt"), "group": group}))
    return rollouts


def _fields(response: dict[str, Any]) -> dict[str, Any]:
    tokens = as_object(response.get("tokens") or {}, "`tokens`")
    fields = {ours: response.get(theirs) for theirs, ours in _RESPONSE.items()}
    fields |= {ours: tokens.get(theirs) for theirs, ours in _TOKENS.items()}
    if fields["logprobs"] is None and tokens.get("prob") is not None:
        try:
            chances = np.array(tokens["prob"], dtype=np.float64)
        except (TypeError, ValueError, OverflowError):
            raise BadInput("`prob` must hold only numbers") from None
        fields["logprobs"] = np.log(np.where(chances > 0, chances, np.nan))
    return fields | {"info": {name: value for name, value in response.items() if name not in (*_RESPONSE, "tokens")}}
