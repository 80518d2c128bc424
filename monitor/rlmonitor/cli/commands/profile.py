"""`rlmonitor profile`: offline analysis of profiler output."""

import re
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlmonitor.cli.profile_analysis import run_analysis
from rlmonitor.schema.errors import BadInput

if TYPE_CHECKING:
    from rlmonitor.profiles.results import Encoding
    from rlmonitor.profiles.sources import Selection

command = typer.Typer(
    help="Analyse profiler output. Exit 0: all was read; 1: some files were skipped; 2: nothing could be read.",
    no_args_is_help=True,
)

LARGEST_RANGE = 10**6


class GroupList(str, Enum):
    counts = "counts"
    totals = "totals"


PathArgument = Annotated[Path, typer.Argument(help="A file, or a folder to search.", show_default=False)]
Output = Annotated[
    list[Path] | None,
    typer.Option("--output", "-o", help="Also write NAME.html, .json, .png, or .trace.json for Perfetto."),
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
    run_analysis("timeline", path, partial(analyse_timeline, path, selection), output, run, as_json, jobs, ray)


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
    run_analysis(
        "memory", path, partial(analyse_memory, path, selection, blocks=blocks), output, run, as_json, jobs, ray
    )


@command.command()
def experts(
    path: PathArgument,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="Also write NAME.html, .json or .png.")
    ] = None,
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
    run_analysis("experts", path, analyse, output, run, as_json, jobs, ray)


@command.command()
def check(path: PathArgument, as_json: AsJson = False, jobs: Jobs = None, ray: Ray = None) -> None:
    """What each file holds, and what is missing or damaged."""
    from rlmonitor.profiles.check import check_profiles

    run_analysis("check", path, partial(check_profiles, path), None, None, as_json, jobs, ray)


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
