"""One module for each output format.

A writer has a function `(result, file)` for each kind of result that it can write, named after that kind. It is
imported only when it is wanted. To add a format, add its module and its ending below.
"""

import importlib
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from rlmonitor.profiles.results import Result
from rlmonitor.profiles.sources import is_our_output
from rlmonitor.schema.errors import BadInput, Conflict, NotFound

ENDINGS = {"trace.json": "chrome", ".json": "plain_json", ".png": "png"}  # the first that matches is taken
Encode = Callable[[Result, BinaryIO], None]


def writer_for(kind: str, path: Path, others: Mapping[str, Encode]) -> Callable[[Result], None]:
    """Refuses a path now, rather than after the files have been read. `others` are formats of higher layers."""
    endings = [*others, *ENDINGS]
    ending = next((ending for ending in endings if path.name.lower().endswith(ending)), None)
    if not ending:
        raise BadInput(f"can't tell the format of {path}: end its name with one of {', '.join(endings)}")
    if not path.parent.is_dir():
        raise NotFound(f"can't write {path}: the folder {path.parent} does not exist")
    if ending.endswith(".json") and path.is_file() and path.stat().st_size and not is_our_output(path):
        raise Conflict(f"{path} exists and is not an earlier result; it may be a trace, so it is left as it is")
    encode = others.get(ending) or getattr(importlib.import_module(f"{__name__}.{ENDINGS[ending]}"), kind, None)
    if not encode:
        raise BadInput(f"`profile {kind}` has no {ending} output")

    def write(result: Result) -> None:
        whole = io.BytesIO()  # so that a failure leaves an earlier file as it was
        encode(result, whole)
        path.write_bytes(whole.getbuffer())

    return write
