"""`rlmonitor rm`."""

from typing import Annotated

from typer import Argument, Option


def command(
    run: Annotated[str, Argument(help="project/name")],
    force: Annotated[bool, Option("--force", help="Even if it is running.")] = False,
) -> None:
    """Delete a run, with all its attempts."""
    from rlmonitor.cli.connect import connect
    from rlmonitor.schema.wording import printable

    connect().send_json("DELETE", "/api/v1/runs", run=run, force=force)
    print(f"Removed {printable(run)}.")
