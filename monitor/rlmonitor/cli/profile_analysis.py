"""Runs an analysis of profiler output, and prints, writes or attaches its result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import urlencode

import typer

if TYPE_CHECKING:
    from rlmonitor.profiles.batch import Runner
    from rlmonitor.profiles.results import Result

PROFILES_PATH = "/api/v1/profiles"


def run_analysis(
    kind: str,
    path: Path,
    analyse: Callable[["Runner"], "Result"],
    outputs: list[Path] | None,
    run: str | None,
    as_json: bool,
    jobs: int | None,
    ray: str | None,
) -> None:
    from rlmonitor.profiles.batch import Runner
    from rlmonitor.profiles.writers import plain_json, writer_for
    from rlmonitor.schema.wording import printable

    writers = {output: writer_for(kind, output, {".html": partial(_write_html, path)}) for output in outputs or ()}
    attach = None if run is None else _attacher(run, path)
    with _progress() as progress:
        result = analyse(Runner(jobs, ray, progress))
    for write in writers.values():
        write(result)
    if as_json:
        plain_json.write(result, sys.stdout.buffer)
    else:
        _print_tables(result)
    sys.stdout.flush()
    skipped = [f"skipped {file.path}: {file.reason}" for file in result.skipped if kind != "check"]
    for line in [*result.notes, *skipped, *(f"wrote {output}" for output in writers)]:
        print(printable(line), file=sys.stderr)
    if attach:
        attach(result)
    raise typer.Exit(1 if result.skipped else 0)


def _write_html(path: Path, result: "Result", file: BinaryIO) -> None:
    from rlmonitor.profiles.sharing import shareable
    from rlmonitor.web.profile_report import render_profile

    file.write(render_profile(shareable(result, path)).encode())


def _attacher(run: str, path: Path) -> Callable[["Result"], None]:
    """Refuses an unknown run now, rather than after the files have been read."""
    from rlmonitor.cli.connect import connect
    from rlmonitor.profiles.sharing import attachment, shareable

    server = connect()
    server.get_json(PROFILES_PATH, run=run)

    def attach(result: "Result") -> None:
        entry = server.send_json("POST", PROFILES_PATH, attachment(shareable(result, path)), run=run)
        print(
            f"attached: {server.url}/profiles?{urlencode({'run': run, 'id': entry['id']}, safe='/')}", file=sys.stderr
        )

    return attach


def _print_tables(result: "Result") -> None:
    from rich.console import Console

    from rlmonitor.profiles import terminal

    console = Console(width=None if sys.stdout.isatty() else 200)
    for part in getattr(terminal, result.kind)(result):
        console.print(part, soft_wrap=result.kind == "check")  # a command to copy stays on one line


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and nothing in a log."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "Reading", BarColumn(), MofNCompleteColumn(), "files", TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("")
    with ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not done:
                stack.enter_context(bar)

        yield advance
