"""Nsight Systems: SQLite and JSON Lines exports, and raw reports."""

import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from rlmonitor.profiles.database import open_database
from rlmonitor.profiles.exporters import not_exported, run_exporter
from rlmonitor.profiles.formats.nsight.lines import load_lines
from rlmonitor.profiles.formats.nsight.tables import read_tables
from rlmonitor.profiles.recordings import Activity
from rlmonitor.profiles.sources import Source, step_above

_BEST_FIRST = [".sqlite", ".jsonl", ".nsys-rep"]


def claim(path: Path) -> Source | None:
    if path.suffix not in _BEST_FIRST:
        return None
    better = _BEST_FIRST[: _BEST_FIRST.index(path.suffix)]
    exported = any(path.with_suffix(suffix).exists() for suffix in better)
    source = Source(path, "nsight", step=step_above(path), duplicate=exported)
    if path.suffix == ".nsys-rep":
        command = shlex.join(_export_command(path, path.with_suffix(".sqlite")))
        return replace(source, timeline=_read_report, export=command)
    return replace(source, timeline=_read_sqlite if path.suffix == ".sqlite" else _read_lines)


def _export_command(report: Path, output: Path) -> list[str]:
    return ["nsys", "export", "--type", "sqlite", "--output", str(output), str(report)]


def _read_sqlite(source: Source, export: Path | None = None) -> list[Activity]:
    with open_database(export or source.path) as database:
        return read_tables(source, database)


def _read_lines(source: Source) -> list[Activity]:
    with load_lines(source.path) as database:
        return read_tables(source, database)


def _read_report(source: Source) -> list[Activity]:
    if not shutil.which("nsys"):
        raise not_exported(source, "a raw report, and nsys is not installed here")
    with tempfile.TemporaryDirectory() as private:  # the export holds the job's environment, so it is not kept
        export = Path(private, "export.sqlite")
        run_exporter(source, _export_command(source.path, export))
        return _read_sqlite(source, export)
