"""`rlmonitor export`."""

import sys
from contextlib import nullcontext
from enum import Enum
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wording import printable


class Format(str, Enum):
    csv = "csv"
    jsonl = "jsonl"
    html = "html"


def command(
    run: Annotated[str, Argument(help="project/name")],
    output: Annotated[Path | None, Option("--output", "-o", help="Default: standard output.")] = None,
    format: Annotated[Format | None, Option(help="Default: by the output's ending, or else csv.")] = None,
    attempt: Annotated[int | None, Option(help="Only this attempt.")] = None,
    rollouts: Annotated[bool, Option("--rollouts", help="Write the stored rollouts, as JSON Lines.")] = False,
    steps: Annotated[str | None, Option(help="Put these steps' rollouts in the html, as in 40,100-104.")] = None,
) -> None:
    """Write a run's scalars, a row for each step, or with html its page as one file that opens offline."""
    from rlmonitor.cli.connect import connect

    by_ending = Format.__members__.get(output.suffix.lower().removeprefix(".")) if output else None
    format = format or by_ending or (Format.jsonl if rollouts else Format.csv if steps is None else Format.html)
    if steps is not None and format is not Format.html:
        raise BadInput(f"--steps chooses the rollouts of an html report, and this is {format.value}")
    if rollouts and format is not Format.jsonl:
        raise BadInput(f"--rollouts writes JSON Lines, not {format.value}")
    if rollouts:
        pieces = connect().download("/api/v1/rollouts/export", run=run, attempt=attempt)
    elif format is Format.html:
        pieces = connect().download("/api/v1/report", run=run, attempt=attempt, steps=steps)
    else:
        pieces = connect().download("/api/v1/export", run=run, format=format.value, attempt=attempt)
    first = next(pieces, b"")  # a refusal comes before the output is touched
    if rollouts and not first:
        print(f"{printable(run)} has no stored rollouts.", file=sys.stderr)
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines(chain([first], pieces))
