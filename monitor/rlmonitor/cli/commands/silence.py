"""`rlmonitor silence`."""

from typing import Annotated

from typer import Argument, Option


def command(
    run: Annotated[str, Argument(help="project/name")],
    alert: Annotated[str, Argument(help="The alert's name, such as stall.")],
    hours: Annotated[float | None, Option(min=0.001, help="Default: for good.")] = None,
    lift: Annotated[bool, Option("--lift", help="End the silence.")] = False,
) -> None:
    """Stop sending one alert of one run. It still fires, and still shows."""
    from rlmonitor.cli.connect import connect

    if lift:
        connect().send_json("DELETE", "/api/v1/silences", run=run, alert=alert)
        print(f"{alert} is sent again.")
    else:
        connect().send_json("POST", "/api/v1/silences", {"run": run, "alert": alert, "seconds": hours and hours * 3600})
        print(f"{alert} is silenced {f'for {hours:g} h' if hours else 'for good'}.")
