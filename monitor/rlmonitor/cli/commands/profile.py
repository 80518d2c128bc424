"""`rlmonitor profile`: offline analysis of profiler output."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO
from urllib.parse import urlencode

import typer

from rlmonitor.schema.errors import BadInput

if TYPE_CHECKING:
    from rlmonitor.profiles.batch import Runner
    from rlmonitor.profiles.results import Encoding, Result
    from rlmonitor.profiles.sources import Selection

command = typer.Typer(
    help="Analyse profiler output. Exit 0: all was read; 1: some files were skipped; 2: nothing could be read.",
    no_args_is_help=True,
)

LARGEST_RANGE = 10**6
PROFILES_PATH = "/api/v1/profiles"


class GroupList(str, Enum):
    counts = "counts"
    totals = "totals"


PathArgument = Annotated[Path, typer.Argument(help="A file, or a folder to search.", show_default=False)]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Also write NAME.html, .json, .png, or .trace.json for Perfetto.")
]
Run = Annotated[str | None, typer.Option(metavar="PROJECT/NAME", help="Attach the result to this run on the server.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Roles = Annotated[list[str] | None, typer.Option("--role", help="Only roles with these words, such as actor,ref.")]
Ranks = Annotated[list[str] | None, typer.Option("--rank", help="Only these ranks, such as 0,4-7.")]
Steps = Annotated[list[str] | None, typer.Option("--step", help="Only these training steps, such as 5,10-12.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Processes to read with; one a core by default.")]
Ray = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Read the files as tasks on this Ray cluster.")
]


@command.command()
def timeline(
    path: PathArgument,
    output: Output = None,
    run: Run = None,
    as_json: AsJson = False,
    role: Roles = None,
    rank: Ranks = None,
    step: Steps = None,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Compute, communication and idle time, stages, kernels, stragglers and gaps, for every role and rank."""
    from rlmonitor.profiles.timeline import analyse_timeline

    selection = _selection(role, rank, step)
    _run("timeline", path, partial(analyse_timeline, path, selection), output, run, as_json, jobs, ray)


@command.command()
def memory(
    path: PathArgument,
    output: Output = None,
    run: Run = None,
    as_json: AsJson = False,
    role: Roles = None,
    rank: Ranks = None,
    step: Steps = None,
    blocks: Annotated[int | None, typer.Option(min=0, help="Blocks to list for each device; 0 lists all.")] = None,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Memory over time, what is live at the peak, and each block's lifetime and call stack."""
    from rlmonitor.profiles.memory import analyse_memory

    selection = _selection(role, rank, step)
    _run("memory", path, partial(analyse_memory, path, selection, blocks=blocks), output, run, as_json, jobs, ray)


@command.command()
def experts(
    path: PathArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write NAME.html, .json or .png.")] = None,
    run: Run = None,
    as_json: AsJson = False,
    role: Roles = None,
    rank: Ranks = None,
    step: Steps = None,
    group_list: Annotated[GroupList | None, typer.Option(help="What the dumps hold, where that is ambiguous.")] = None,
    layers: Annotated[int | None, typer.Option(min=1, help="The model's MoE layers: adds micro-batches up.")] = None,
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """The load on each expert of each layer, from MoE group_list dumps."""
    from rlmonitor.profiles.experts import analyse_experts

    selection = _selection(role, rank, step)
    encoding: Encoding | None = group_list.value if group_list else None
    analyse = partial(analyse_experts, path, selection, encoding=encoding, layers=layers)
    _run("experts", path, analyse, output, run, as_json, jobs, ray)


@command.command()
def check(path: PathArgument, as_json: AsJson = False, jobs: Jobs = None, ray: Ray = None) -> None:
    """What each file holds, and what is missing or damaged."""
    from rlmonitor.profiles.check import check_profiles

    _run("check", path, partial(check_profiles, path), None, None, as_json, jobs, ray)


def _selection(roles: list[str] | None, ranks: list[str] | None, steps: list[str] | None) -> "Selection":
    from rlmonitor.profiles.sources import Selection

    return Selection(tuple(_items(roles)), _numbers("--rank", ranks), _numbers("--step", steps))


def _items(options: list[str] | None) -> list[str]:
    return [item.strip() for option in options or () for item in option.split(",") if item.strip()]


def _numbers(flag: str, options: list[str] | None) -> frozenset[int]:
    numbers: set[int] = set()
    for item in _items(options):
        match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", item)
        some = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(some) <= LARGEST_RANGE:
            raise BadInput(f"{flag} takes numbers and ranges such as 0,4-7, not {item!r}")
        numbers.update(some)
    return frozenset(numbers)


def _run(
    kind: str,
    path: Path,
    analyse: Callable[["Runner"], "Result"],
    output: Path | None,
    run: str | None,
    as_json: bool,
    jobs: int | None,
    ray: str | None,
) -> None:
    from rlmonitor.profiles.batch import Runner
    from rlmonitor.profiles.writers import plain_json, writer_for
    from rlmonitor.schema.wording import printable

    write = writer_for(kind, output, {".html": partial(_write_html, path)}) if output else None
    attach = None if run is None else _attacher(run, path)
    with _progress() as progress:
        result = analyse(Runner(jobs, ray, progress))
    if write:
        write(result)
    if as_json:
        plain_json.write(result, sys.stdout.buffer)
    else:
        _print_tables(result)
    sys.stdout.flush()
    skipped = [f"skipped {file.path}: {file.reason}" for file in result.skipped if kind != "check"]
    for line in [*result.notes, *skipped, *([f"wrote {output}"] if output else [])]:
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
