"""`rlmonitor install`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rlmonitor.schema.errors import BadInput


def command(
    names: Annotated[
        list[str] | None, Argument(metavar="PROGRAM", help="prometheus, alertmanager or grafana. Default: all three.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="A folder of archives, as `bundle` makes. Uses no network.")
    ] = None,
) -> None:
    """Install Prometheus, Alertmanager and Grafana into the home, checking their SHA-256 sums."""
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings
    from rlmonitor.stack.installer.bundles import check_bundle
    from rlmonitor.stack.installer.installing import install
    from rlmonitor.stack.installer.tasks import chosen_programs, run_all

    home = Home()
    stack = load_settings(home).stack
    if source:
        check_bundle(source)
    programs = chosen_programs(names, stack)
    if failed := run_all({program.title: partial(install, program, home, stack, source) for program in programs}):
        offline = " With no network, run `rlmonitor bundle DIR` elsewhere, then `rlmonitor install --from DIR` here."
        raise BadInput(f"not installed: {', '.join(failed)}.{'' if source else offline}")
    print("The next `rlmonitor up` runs them.")
