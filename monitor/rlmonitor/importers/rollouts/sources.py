"""Tells the kinds of rollout file apart, by their content."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from rlmonitor.importers.rollouts import flat, trinity, trl, unipo
from rlmonitor.importers.rollouts.json_text import lines, parse
from rlmonitor.importers.rollouts.source import ImportedStep, Problem, Source, as_object
from rlmonitor.rollouts.tokenizer import Tokenizer
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wording import natural_order

_Reader = Callable[[Source], Iterator[ImportedStep]]
_HEAD_BYTES = 1 << 16
_LINES_TRIED = 5  # the first may be the bad one
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", ".db", ".sqlite", ".sqlite3")  # of the files tried in a folder
_DOCUMENT = re.compile(rb'\s*(?:\{.*"(?:entries|header)"\s*:\s*[\[{]|\[\s*\{.*"(?:response|output)"\s*:)', re.DOTALL)
_KINDS = "verl's dumps, TRL's completions, a UNIPO log, a Trinity-RFT buffer, or JSON Lines of rollouts, in UTF-8"


def is_rollout_source(path: Path) -> bool:
    """True for a rollout file, and for a folder with one in it or in its `completions`."""
    return any(_reader(file) for file in _files(path))


def read_rollouts(
    path: Path, *, report: Callable[[Problem], None], tokenizer: str | None = None
) -> Iterator[ImportedStep]:
    """Streams the steps in order. Each bad record goes to `report`, and the rest load."""
    if not path.exists():
        raise BadInput(f"{path} does not exist")
    readers = {file: reader for file in _files(path) if (reader := _reader(file))}
    if not readers:
        raise BadInput(f"{path} holds no rollouts{why_not(path)}. Expected {_KINDS}")
    loaded = Tokenizer.load(tokenizer) if tokenizer else None
    previous = None
    for file in _files(path):
        source = Source(file, loaded, report)
        if file not in readers:
            if file.stem.isdigit() and file.stat().st_size:
                report(Problem(file, "", "it is named like a dump, but holds no rollouts"))
            continue
        try:
            for step in readers[file](source):
                # TRL writes its latest generation at each log call, so files repeat when it generates less often.
                content = _content(step) if readers[file] is trl.read else None
                if content is None or content != previous:
                    yield step
                previous = content
        except BadInput as error:
            if file == path:
                raise BadInput(f"{path}: {error}") from error
            report(Problem(file, "", str(error)))


def why_not(path: Path) -> str:
    """For a file that is no rollout source: what is wrong with its JSON, after a colon, or nothing."""
    if path.is_dir() or "json" not in path.suffix.lower():
        return ""
    with path.open("rb") as file:
        first = next(lines(file), None)
    if first is None:
        return ": it is empty"
    try:
        if first.text.strip() not in (b"{", b"["):
            parse(first.text)
    except BadInput as error:
        return ": its lines end in CR alone" if b"}\r{" in first.text else f": line {first.number} is {error}"
    return ""


def _content(step: ImportedStep) -> list[Any]:
    assert step.batch.fetch
    return list(step.batch.fetch(list(range(step.batch.total)), ("prompt", "response", "rewards")))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() else []
    files = [*path.iterdir(), *path.glob("completions/*")]
    candidates = [file for file in files if file.suffix.lower() in _SUFFIXES and file.is_file()]
    return sorted(candidates, key=lambda file: natural_order(file.name))


def _reader(path: Path) -> _Reader | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        with suppress(BadInput):
            if head.startswith(trinity.MAGIC):
                return trinity.read if trinity.is_buffer(path) else None
            if head.startswith(trl.MAGIC):
                return trl.read if trl.is_completions(path) else None
        if b"\0" in head:
            return None
        file.seek(0)
        for count, line in enumerate(islice(lines(file), _LINES_TRIED)):
            with suppress(BadInput):
                record = as_object(parse(line.text), "a line")
                if flat.is_rollout(record) and not (count and _DOCUMENT.match(head) and head.lstrip()[:1] == b"["):
                    return flat.read_lines
                if count == 0 and unipo.is_header_line(record) and (b'"metrics"' in head or "type" in record):
                    return unipo.read_lines
    return _read_document if _DOCUMENT.match(head.removeprefix(b"\xef\xbb\xbf")) else None


def _read_document(source: Source) -> Iterator[ImportedStep]:
    document = parse(source.path.read_bytes())
    return flat.read_list(source, document) if isinstance(document, list) else unipo.read_document(source, document)
