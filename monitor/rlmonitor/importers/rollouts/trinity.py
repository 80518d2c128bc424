"""Trinity-RFT's SQLite buffers of the kinds `experience` and `sft`."""

import re
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from rlmonitor.importers.rollouts.json_text import parse
from rlmonitor.importers.rollouts.pickle_data import read_pickle
from rlmonitor.importers.rollouts.source import ImportedStep, Source, as_list, as_object, imported, numbers_in
from rlmonitor.rollouts.convert import whole
from rlmonitor.schema.errors import BadInput

MAGIC = b"SQLite format 3\0"
_HEADER = struct.Struct("<4sBQQ")  # magic, version, bytes of pickle, bytes of safetensors
_TYPES = {
    "BOOL": "?",
    "U8": "u1",
    "I8": "i1",
    "I16": "<i2",
    "I32": "<i4",
    "I64": "<i8",
    "F16": "<f2",
    "F32": "<f4",
    "F64": "<f8",
}
_ARRAYS = {"action_mask": "action_mask", "logprobs": "rollout_logprobs", "advantages": "advantages"}
_UNSCORED_ROWS = 4096  # sft data has no steps, and comes as batches of step 0


@contextmanager
def _open(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            database.row_factory = sqlite3.Row
            database.text_factory = lambda text: text.decode(errors="replace")
            yield database
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise BadInput(f"the database can't be read: {error}") from error


def _buffers(database: sqlite3.Connection) -> list[str]:
    query = """SELECT t.name FROM sqlite_master t JOIN sqlite_master b ON b.name = t.name || '_blob',
        pragma_table_info(b.name) c WHERE t.type = 'table' AND b.type = 'table' AND c.name = 'experience_bytes'"""
    return sorted(row[0] for row in database.execute(query))


def is_buffer(path: Path) -> bool:
    with _open(path) as database:
        return bool(_buffers(database))


def read(source: Source) -> Iterator[ImportedStep]:
    with _open(source.path) as database:
        for table in _buffers(database):
            with source.record(f"table {table}"):
                yield from _read_buffer(source, database, table)


def _read_buffer(source: Source, database: sqlite3.Connection, table: str) -> Iterator[ImportedStep]:
    name = table.replace('"', '""')
    query = f'SELECT t.*, b.experience_bytes FROM "{name}" t LEFT JOIN "{name}_blob" b ON b.id = t.id'
    rows = database.execute(f"{query} ORDER BY t.id")
    columns = {column[0] for column in rows.description}
    if not columns & {"task_id", "message_list"}:
        raise BadInput("only buffers of the kinds `experience` and `sft` hold rollouts")
    batches = defaultdict(list)
    for count, row in enumerate(rows):
        with source.record(f"table {table}, id {row['id']}"):
            if "task_id" in columns:
                batches[(*_step(_metadata(row["experience_bytes"])), 0)].append(row["id"])
            else:
                batches[0, False, count // _UNSCORED_ROWS].append(row["id"])
    for (step, validation, _), ids in sorted(batches.items()):
        rollouts = []
        for row_id in ids:
            with source.record(f"table {table}, id {row_id}"):
                row = database.execute(f"{query} WHERE t.id = ?", (row_id,)).fetchone()
                rollouts.append(source.rollout(_fields(dict(row or {}))))
        if rollouts:
            yield imported(rollouts, step, validation)


def _sections(blob: Any) -> tuple[bytes, bytes]:
    if not isinstance(blob, bytes):
        raise BadInput("its blob is missing")
    if len(blob) < _HEADER.size or not blob.startswith(b"TRXP"):
        raise BadInput("its blob is damaged, or is an older Trinity's pickle, which can't be read without running it")
    _, version, pickled, tensors = _HEADER.unpack_from(blob)
    if version != 1:
        raise BadInput(f"its blob has version {version}, and only version 1 is known")
    if len(blob) < _HEADER.size + pickled + tensors:
        raise BadInput("its blob is cut short")
    middle = _HEADER.size + pickled
    return blob[_HEADER.size : middle], blob[middle : middle + tensors]


def _metadata(blob: Any) -> dict[str, Any]:
    items = as_list(as_object(read_pickle(_sections(blob)[0]), "its metadata").get("items"), "`items`")
    if len(items) != 1:
        raise BadInput(f"its blob holds {len(items)} experiences, and a row has one")
    return as_object(items[0], "an experience")


def _step(item: dict[str, Any]) -> tuple[int, bool]:
    """An evaluation's batch is named `STEP/TASKSET`."""
    batch = re.match(r"([0-9]{1,15})(/)?", str(as_object(item.get("eid") or {}, "`eid`").get("batch")))
    return (int(batch[1]), bool(batch[2])) if batch else (0, False)


def _tensors(blob: bytes) -> dict[str, NDArray[Any]]:
    try:
        tensors = safetensors.deserialize(_sections(blob)[1])  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise BadInput(f"its tensors are damaged: {error}") from None
    arrays = {}
    for name, tensor in tensors:
        if tensor["dtype"] == "BF16":  # the upper half of a float32
            arrays[name] = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
        elif tensor["dtype"] in _TYPES:
            arrays[name] = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]])
    return {name.removeprefix("0:"): array for name, array in arrays.items()}


def _fields(row: dict[str, Any]) -> dict[str, Any]:
    blob = row.get("experience_bytes")
    item = _metadata(blob)
    eid, info, metrics = (as_object(item.get(name) or {}, f"`{name}`") for name in ("eid", "info", "metrics"))
    status = item.get("truncate_status")
    fields = {
        "prompt": item.get("prompt_text"),
        "response": item.get("response_text"),
        "messages": item.get("messages") or parse(str(row.get("message_list") or "null").encode()),
        "metrics": numbers_in(metrics),
        "info": info | {name: item[name] for name in ("tools", "truncate_status") if item.get(name)},
        **_per_token(_tensors(row["experience_bytes"]), whole(item.get("prompt_length"), "prompt_length") or 0),
    }
    if "task_id" in row:  # the columns override the blob
        place = [eid.get("batch"), row["task_id"], row.get("run_id"), eid.get("step"), row.get("msg_id")]
        fields["info"] |= {"eid": "/".join(map(str, place)), "consumed": row.get("consumed")}
        fields |= {
            "group": f"{eid.get('batch')}/{row['task_id']}" if row["task_id"] else None,
            "task_id": row["task_id"] or None,
            "reward": row.get("reward"),
            "model_version": row.get("model_version"),
            "finish_reason": "length" if status == "response_truncated" else status or "stop",
        }
    return fields


def _per_token(tensors: dict[str, NDArray[Any]], prompt_length: int) -> dict[str, NDArray[Any]]:
    fields = {ours: tensors[theirs] for theirs, ours in _ARRAYS.items() if theirs in tensors}
    if (ids := tensors.get("tokens")) is None:
        return fields
    # An array may also cover the prompt.
    fields = {name: array[prompt_length:] if len(array) == len(ids) else array for name, array in fields.items()}
    return fields | {"prompt_ids": ids[:prompt_length], "token_ids": ids[prompt_length:]}
