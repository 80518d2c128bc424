"""The `rlmonitor` command."""

import sys

import typer

from rlmonitor.schema.errors import MonitorError

app = typer.Typer(
    help="An online monitor for reinforcement-learning training of language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, the token among them
)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="rlmonitor")
    except (MonitorError, OSError) as error:
        print(f"rlmonitor: {error}", file=sys.stderr)
        sys.exit(2)
