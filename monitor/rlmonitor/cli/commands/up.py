"""`rlmonitor up`."""

from typing import Annotated

from typer import Option


def command(
    demo: Annotated[bool, Option("--demo", help="Also train a tiny model that hangs, and then collapses.")] = False,
    host: Annotated[str | None, Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 8642.")] = None,
    detach: Annotated[bool, Option("--detach", help="Run in the background, until `rlmonitor down`.")] = False,
    server_only: Annotated[bool, Option("--server-only", help="Start no Prometheus, Alertmanager or Grafana.")] = False,
) -> None:
    """Run the server, and Prometheus, Alertmanager and Grafana where they are installed."""
    from rlmonitor.cli import launch
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings

    home = Home()
    settings = load_settings(home, host=host and host.strip("[]"), port=port)
    (launch.in_background if detach else launch.in_foreground)(home, settings, demo=demo, server_only=server_only)
