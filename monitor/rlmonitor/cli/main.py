"""The `rlmonitor` command."""

import importlib
import io
import os
import pkgutil
import sys

import typer

from rlmonitor.cli import commands
from rlmonitor.schema.errors import MonitorError


def build_app(wanted: str = "") -> typer.Typer:
    """With the name of a command, loads only that one."""
    app = typer.Typer(
        help="An online monitor for reinforcement-learning training of language models.",
        callback=lambda: None,  # keeps a lone command a subcommand
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, the token among them
    )
    modules = {module.name.rstrip("_"): module.name for module in pkgutil.iter_modules(commands.__path__)}
    for name in [wanted] if wanted in modules else modules:
        command = importlib.import_module(f"{commands.__name__}.{modules[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text, in an ASCII locale
    try:
        build_app("".join(sys.argv[1:2]))(prog_name="rlmonitor")
    except BrokenPipeError:  # `rlmonitor export ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MonitorError, OSError) as error:
        print(f"rlmonitor: {error}", file=sys.stderr)
        sys.exit(2)
