"""Captures from torch_npu's profiler: a folder with the text export, the database export or only raw data."""

import importlib.util
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from rlmonitor.profiles.exporters import not_exported, run_exporter
from rlmonitor.profiles.formats.ascend import memory_csv, tables, trace_view
from rlmonitor.profiles.recordings import Activity, Allocations
from rlmonitor.profiles.sources import Source, step_above

OUTPUT = "ASCEND_PROFILER_OUTPUT"

_INFO = re.compile(r"profiler_info(?:_(\d+))?\.json")
_DATABASE = re.compile(r"ascend_pytorch_profiler(?:_(\d+))?\.db")
_METADATA = "profiler_metadata.json"
_TEXT = (trace_view.NAME, memory_csv.BLOCKS, memory_csv.RECORD)
_ANALYSE = "import sys; from torch_npu.profiler.profiler import analyse; analyse(sys.argv[1])"


class Metadata(msgspec.Struct):
    """The rest of the file, which includes environment variables, is not read."""

    role: str | None = None


def claim(path: Path) -> Source | None:
    if path.name in _TEXT or _DATABASE.fullmatch(path.name):
        return _claim_export(path)
    if _INFO.fullmatch(path.name) or path.name == _METADATA:
        return _claim_description(path)
    if path.parent.name == OUTPUT or any(_holds_raw_data(folder) for folder in path.parents):
        return Source(path, "ascend")
    return None


def _holds_raw_data(folder: Path) -> bool:
    return folder.parent.name.endswith("_ascend_pt") and folder.name.startswith(("PROF_", "FRAMEWORK", "logs"))


def _claim_export(path: Path) -> Source:
    source = _identified(path, path.parent.parent if path.parent.name == OUTPUT else path.parent)
    if database := _DATABASE.fullmatch(path.name):
        rank = int(database[1]) if source.rank is None and database[1] else source.rank
        return replace(source, rank=rank, timeline=tables.read_timeline, memory=tables.read_memory)
    names = {other.name for other in _exports(path.parent)}
    in_database = any(map(_DATABASE.fullmatch, names))  # which is faster to read
    if path.name == trace_view.NAME:
        return replace(source, timeline=trace_view.read_timeline, duplicate=in_database)
    duplicate = in_database or (path.name == memory_csv.RECORD and memory_csv.BLOCKS in names)
    missing = (*source.missing, *sorted({*_TEXT} - names))
    return replace(source, memory=memory_csv.read_memory, missing=missing, duplicate=duplicate)


def _claim_description(path: Path) -> Source:
    try:
        _description(path)
    except (OSError, ValueError) as error:
        return Source(path, "ascend", damage=f"damaged: {error}", timeline=_read_raw, memory=_read_raw_memory)
    if path.name == _METADATA or _exports(path.parent / OUTPUT) or _exports(path.parent):
        return Source(path, "ascend")
    command = shlex.join(["python", "-c", _ANALYSE, str(path.parent)])
    return replace(_identified(path, path.parent), timeline=_read_raw, memory=_read_raw_memory, export=command)


def _description(path: Path) -> Metadata:
    return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Metadata)


def _exports(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.name in _TEXT or _DATABASE.fullmatch(path.name))


def _identified(path: Path, capture: Path) -> Source:
    infos = [info for file in sorted(capture.glob("profiler_info*")) if (info := _INFO.fullmatch(file.name))]
    try:
        role = _description(capture / _METADATA).role
    except (OSError, ValueError):  # it is optional, and reported by its own claim if damaged
        role = None
    return Source(
        path,
        "ascend",
        role or (capture.parent.name if capture.name.endswith("_ascend_pt") else capture.name),
        next((int(info[1]) for info in infos if info[1]), None),
        step_above(capture),
        missing=() if infos else ("profiler_info_<rank>.json",),
    )


def _exported(source: Source) -> list[Source]:
    if not importlib.util.find_spec("torch_npu"):
        raise not_exported(source, "raw data, and torch_npu is not installed here")
    run_exporter(source, [sys.executable, "-c", _ANALYSE, str(source.path.parent)])
    if exports := _exports(source.path.parent / OUTPUT):
        return [export for export in map(_claim_export, exports) if not export.duplicate]
    raise not_exported(source, "the vendor's exporter wrote nothing")


def _read_raw(source: Source) -> list[Activity]:
    return [activity for export in _exported(source) if export.timeline for activity in export.timeline(export)]


def _read_raw_memory(source: Source) -> list[Allocations]:
    return [device for export in _exported(source) if export.memory for device in export.memory(export)]
