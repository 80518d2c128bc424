"""`rlmonitor silence`."""

import difflib
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rlmonitor.schema.wording import printable

if TYPE_CHECKING:
    from rlmonitor.collector.connection import ServerConnection


def command(
    run: Annotated[str, Argument(help="project/name")],
    alert: Annotated[str, Argument(help="The alert's name, such as stall.")],
    hours: Annotated[float | None, Option(min=0.001, help="Default: for good.")] = None,
    lift: Annotated[bool, Option("--lift", help="End the silence.")] = False,
) -> None:
    """Stop sending one alert of one run. It still fires, and still shows."""
    from rlmonitor.cli.connect import connect

    server = connect()
    if lift:
        server.send_json("DELETE", "/api/v1/silences", run=run, alert=alert)
        print(f"{alert} is sent again.")
    else:
        server.send_json("POST", "/api/v1/silences", {"run": run, "alert": alert, "seconds": hours and hours * 3600})
        print(f"{alert} is silenced {f'for {hours:g} h' if hours else 'for good'}.")
        _warn_if_unknown(server, run, alert)


def _warn_if_unknown(server: "ServerConnection", run: str, alert: str) -> None:
    """It is no error, since a user's own rule can have any name."""
    fired = {each["name"] for each in server.get_json("/api/v1/alerts", run=run)}
    known = fired | set(server.get_json("/api/v1/runbooks"))
    if alert not in known:
        nearest = difflib.get_close_matches(alert.lower(), known, n=1, cutoff=0)[0]
        warning = f"But no alert of that name is built in or has fired in this run. Did you mean {nearest}?"
        print(printable(warning), file=sys.stderr)
