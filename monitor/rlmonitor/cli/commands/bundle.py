"""`rlmonitor bundle`."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlmonitor.schema.errors import BadInput


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder to fill.")],
    platform: Annotated[
        str | None, Option(help="linux-amd64, linux-arm64, darwin-arm64 or darwin-amd64. Default: this machine's.")
    ] = None,
    python: Annotated[
        str, Option(help="The other machine's Python, for the wheels.")
    ] = f"{sys.version_info.major}.{sys.version_info.minor}",
    wheels: Annotated[bool, Option(help="Also gather rlmonitor and the packages that it needs.")] = True,
) -> None:
    """Gather Prometheus, Alertmanager, Grafana and rlmonitor's wheels in a folder, for a machine with no network."""
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings
    from rlmonitor.stack.installer.bundles import add_to_bundle
    from rlmonitor.stack.installer.releases import check_platform
    from rlmonitor.stack.installer.tasks import run_all
    from rlmonitor.stack.installer.wheels import gather_wheels
    from rlmonitor.stack.programs import enabled_programs, this_platform

    stack, target = load_settings(Home()).stack, check_platform(platform or this_platform())
    if not re.fullmatch(r"3\.\d+(\.\d+)?", python):
        raise BadInput("--python takes a version, such as 3.12")
    folder.mkdir(parents=True, exist_ok=True)
    tasks: dict[str, Callable[[], str]] = {
        program.title: partial(add_to_bundle, program, folder, target, stack) for program in enabled_programs(stack)
    }
    if wheels:
        tasks["Wheels"] = partial(gather_wheels, folder / "wheels", target, python)
    if failed := run_all(tasks):
        raise BadInput(f"the bundle lacks: {', '.join(failed)}. Running this again fetches only what is missing.")
    print(f"Copy {folder} to the {target} machine, and run in it:")
    if wheels:
        print(f"  python{python} -m pip install --no-index --find-links wheels rlmonitor")
    print("  rlmonitor install --from .\n  rlmonitor up")
