"""The `rlmonitor` command."""

import importlib
import io
import os
import pkgutil
import sys
from typing import Annotated

import typer

from rlmonitor.cli import commands
from rlmonitor.schema.errors import MonitorError


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rlmonitor {version('rlmonitor')}")
        raise typer.Exit


def _common_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def build_app(wanted: str = "") -> typer.Typer:
    """With the name of a command, loads only that one."""
    app = typer.Typer(
        help="An online monitor for reinforcement-learning training of language models.",
        callback=_common_options,  # also keeps a lone command a subcommand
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
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"rlmonitor: {cause}", file=sys.stderr)
        sys.exit(2)
