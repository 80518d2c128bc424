"""Files with one object for each rollout: our own, and verl's dumps."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from rlmonitor.importers.rollouts.json_text import lines, parse
from rlmonitor.importers.rollouts.source import ImportedStep, Source, as_object, imported, numbers_in, step_of
from rlmonitor.rollouts.convert import whole
from rlmonitor.schema.errors import BadInput

_VALIDATION_FOLDER = re.compile(r"(?<![a-z])(?:val|valid|validation|eval|evaluation)(?![a-z])")
_V1_UID = re.compile(r"(.+)_\d+_\d+")
_NOT_COMPONENTS = ("reward", "request_id", "gts", "num_turns", "task_id")


def is_rollout(keys: Iterable[str]) -> bool:
    present = set(keys)
    return _is_verl(present) or "response" in present or {"messages", "reward"} <= present


def _is_verl(keys: Iterable[str]) -> bool:
    return {"input", "output", "score"} <= set(keys)


def read_lines(source: Source) -> Iterator[ImportedStep]:
    with source.path.open("rb") as file:

        def load(offset: int) -> Any:
            file.seek(offset)
            return parse(file.readline())

        places = [(f"line {line.number}", line.offset) for line in lines(file)]
        yield from _by_step(source, places, load)


def read_list(source: Source, records: list[Any]) -> Iterator[ImportedStep]:
    return _by_step(source, [(f"item {index + 1}", index) for index in range(len(records))], records.__getitem__)


def _by_step(source: Source, places: list[tuple[str, int]], load: Callable[[int], Any]) -> Iterator[ImportedStep]:
    """Two passes, so that a step's lines need not be together, and only one step is in memory."""
    named_step = int(source.path.stem) if re.fullmatch(r"[0-9]{1,15}", source.path.stem) else None
    in_validation_folder = bool(_VALIDATION_FOLDER.search(source.path.resolve().parent.name.lower()))
    steps = defaultdict(list)
    for position, place in places:
        with source.record(position):
            record = as_object(load(place), "a rollout")
            if not is_rollout(record):
                raise BadInput("it has no `response`, nor verl's `input`, `output` and `score`")
            validation = in_validation_folder if _is_verl(record) else record.get("validation") is True
            steps[step_of(record, named_step), validation].append((position, place))
    for (step, validation), members in sorted(steps.items()):
        rollouts, total = [], 0
        for position, place in members:
            with source.record(position):
                record = {name: value for name, value in load(place).items() if name not in ("step", "validation")}
                total = max(total, whole(record.pop("total", None), "total") or 0) if "kept" in record else total
                rollouts.append(source.rollout(_from_verl(record) if _is_verl(record) else record))
        if rollouts:
            result = imported(rollouts, step, validation)
            if total > len(rollouts):
                result.batch.sampled_from, result.batch.action_tokens = total, None
            yield result


def _from_verl(record: dict[str, Any]) -> Mapping[str, Any]:
    prompt, response, score = (record.pop(name) for name in ("input", "output", "score"))
    session = _V1_UID.fullmatch(str(record.get("uid")))
    components = {name: value for name, value in numbers_in(record).items() if name not in _NOT_COMPONENTS}
    return {
        "prompt": prompt,
        "response": response,
        "reward": score,
        "group": session[1] if session else record.get("uid", prompt),
        "rewards": components,
        "turns": record.pop("num_turns", None),
        "task_id": record.pop("task_id", None),
        "data_source": record.pop("data_source", None),
        "info": {name: value for name, value in record.items() if name not in components},
    }
