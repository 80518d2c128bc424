"""The completion tables that TRL's trainers write with `log_completions=True`."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlmonitor.importers.rollouts.json_text import parse
from rlmonitor.importers.rollouts.source import ImportedStep, Source, imported, step_of
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Rollout

MAGIC = b"PAR1"
_OWN_COLUMNS = ("step", "prompt", "completion", "advantage")
_REWARD_NOTE = "The file has no total and no weights: this is the plain sum of its reward columns."


@contextmanager
def _parquet() -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise BadInput("reading Parquet needs pyarrow: pip install 'rlmonitor[parquet]'") from error
    try:
        yield pyarrow.parquet
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
        raise BadInput(f"not a readable Parquet file: {error}") from error


def is_completions(path: Path) -> bool:
    if re.fullmatch(r"completions_\d+\.parquet", path.name):
        return True  # even if it is damaged or pyarrow is missing: reading it says which
    with _parquet() as parquet:
        return {"step", "prompt", "completion"} <= set(parquet.read_schema(path).names)


def read(source: Source) -> Iterator[ImportedStep]:
    with _parquet() as parquet:
        table = parquet.ParquetFile(source.path).read()
        rows = table.to_pylist()
    if missing := [name for name in _OWN_COLUMNS[:3] if name not in table.column_names]:
        raise BadInput(f"it has no column `{missing[0]}`")
    kinds = {column.name: str(column.type) for column in table.schema}
    components = [name for name, kind in kinds.items() if kind in ("float", "double") and name not in _OWN_COLUMNS]
    steps: dict[int, list[Rollout]] = {}
    group, previous = 0, None
    for number, row in enumerate(rows, 1):
        group += row["prompt"] != previous  # a group's rows are together
        previous = row["prompt"]
        with source.record(f"row {number}"):
            rewards = {name: row[name] for name in components if row[name] is not None and not math.isnan(row[name])}
            extras = {name: value for name, value in row.items() if name not in (*_OWN_COLUMNS, *components)}
            fields = {
                "prompt": _text_or_messages(row["prompt"], kinds["prompt"]),
                "response": _text_or_messages(row["completion"], kinds["completion"]),
                "reward": sum(rewards.values()) if rewards else None,
                "rewards": rewards,
                "advantage": row.get("advantage"),
                "group": group,
                "info": extras | ({"reward": _REWARD_NOTE} if len(components) > 1 else {}),
            }
            rollout = source.rollout(fields)
            steps.setdefault(step_of(row), []).append(rollout)
    for step, rollouts in sorted(steps.items()):
        yield imported(rollouts, step)


def _text_or_messages(value: Any, kind: str) -> Any:
    """Values of mixed types are stored as JSON: a whole cell, each message, or a field of each message."""
    if isinstance(value, str):
        return parse(value.encode()) if "json" in kind else value
    if not isinstance(value, list):
        return value
    encoded = set(re.findall(r"(\w+): extension<arrow\.json>", kind))
    messages = [parse(each.encode()) if isinstance(each, str) else each for each in value]
    return [
        {
            name: parse(field.encode()) if name in encoded and isinstance(field, str) else field
            for name, field in message.items()
            if field is not None  # Parquet gives each message every other message's keys
        }
        if isinstance(message, dict)
        else message
        for message in messages
    ]
