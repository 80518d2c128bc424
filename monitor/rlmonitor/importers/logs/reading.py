"""Reads a log of any format. To add a format, write a `Parser` and list it here."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from rlmonitor.importers.logs.csv_table import CsvTable
from rlmonitor.importers.logs.folders import find_logs
from rlmonitor.importers.logs.json_records import JsonDocument, JsonLines
from rlmonitor.importers.logs.model import Parser, Row, TrainingLog
from rlmonitor.importers.logs.rewards import explain_no_reward, find_reward_key
from rlmonitor.importers.logs.tensorboard_events import TensorBoardEvents
from rlmonitor.importers.logs.trl_console import TrlConsole
from rlmonitor.importers.logs.verl_console import VerlConsole
from rlmonitor.importers.logs.wandb_run import WandbRun
from rlmonitor.schema.errors import BadInput, TooLarge
from rlmonitor.schema.limits import MIB

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_FREE_BYTES, _GZIP_RATIO = 128 * MIB, 100  # past both, a small file could fill the memory
BINARY = (WandbRun, TensorBoardEvents)
_BY_FIRST_BYTES: tuple[Callable[[], Parser], ...] = (*BINARY, JsonDocument)
_BY_LINES: tuple[Callable[[], Parser], ...] = (VerlConsole, TrlConsole, JsonLines, CsvTable)
_UNKNOWN = (
    "not a training log of a known kind, or it has no steps yet. rlmonitor reads verl's and TRL's console output, "
    "trainer_state.json, JSON Lines and CSV, all as UTF-8 text, and .wandb and TensorBoard files"
)


class NoReward(BadInput):
    """The file is not a log, or has no reward in it yet."""


class Opening(NamedTuple):
    """The start of a file, and the parser that will read the rest."""

    parser: Parser
    rows: list[Row]
    used: int


def read_log(path: str | Path, reward_key: str | None = None) -> TrainingLog:
    """`path` is a file, which may be gzipped, or the folder of one run."""
    logs, problems = [], []
    for files in find_logs(Path(path)):
        try:
            logs.append(_read_files(files, reward_key))
        except NoReward as error:
            problems.append(error)
        if len(logs) > 1:
            first, second = (str(log.files[0]) for log in logs)
            raise BadInput(f"{path} holds more than one log, such as {first!r} and {second!r}: name one")
    if logs:
        return logs[0]
    raise problems[0] if len(problems) == 1 else NoReward(f"{path}: found no training log with a reward in this folder")


def _read_files(files: list[Path], wanted: str | None) -> TrainingLog:
    openings = [opening for file in files if (opening := recognise(file, read_bytes(file), wanted, final=True))]
    rows = [row for opening in openings for row in opening.rows]
    if not rows:
        raise NoReward(f"{files[0]}: {_UNKNOWN}")
    keys, kind = keys_of(rows), openings[0].parser.format
    if (reward_key := find_reward_key(keys, wanted)) is None:
        raise NoReward(f"{files[0]} ({kind}): {explain_no_reward(keys, wanted)}")
    return TrainingLog(files=files, format=kind, rows=rows, reward_key=reward_key)


def recognise(file: Path, data: bytes, wanted: str | None, final: bool) -> Opening | None:
    """One file can hold lines of several formats: the first with a reward wins, or else the one with most rows."""
    openings, errors = [], []
    for make_parser in _BY_FIRST_BYTES + _BY_LINES:
        parser = make_parser()
        try:
            opening = Opening(parser, *parse(file, parser, data, final))
        except BadInput as error:
            if make_parser in BINARY:
                raise
            errors.append(error)  # console output may begin with a configuration in JSON
            continue
        if make_parser in _BY_FIRST_BYTES and opening.used:
            return opening
        if opening.rows:
            if find_reward_key(keys_of(opening.rows), wanted):
                return opening
            openings.append(opening)
    if errors:
        raise errors[0]
    return max(openings, key=lambda opening: len(opening.rows), default=None)


def parse(file: Path, parser: Parser, data: bytes, final: bool) -> tuple[list[Row], int]:
    try:
        return parser.parse(data, final)
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from error


def keys_of(rows: Iterable[Row]) -> list[str]:
    keys: dict[str, float] = {}
    for row in rows:
        keys.update(row.values)
    return list(keys)


def read_bytes(file: Path) -> bytes:
    data = file.read_bytes()
    if not data.startswith(_GZIP_MAGIC):
        return data
    packed, unpacked = gzip.GzipFile(fileobj=io.BytesIO(data)), io.BytesIO()
    limit = max(_GZIP_FREE_BYTES, _GZIP_RATIO * len(data))
    try:
        while unpacked.tell() <= limit and (piece := packed.read(MIB)):
            unpacked.write(piece)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{file}: the gzip data is damaged or cut short: {error}") from error
    if unpacked.tell() > limit:
        raise TooLarge(f"{file}: it unpacks to over {_GZIP_RATIO} times its size. If it is a log, unpack it first")
    return unpacked.getvalue()
