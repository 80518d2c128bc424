"""`rlmonitor notify`."""

import typer

from rlmonitor.schema.errors import BadInput

command = typer.Typer(help="Try the channels that alerts are sent to.", no_args_is_help=True, callback=lambda: None)


@command.command()
def test() -> None:
    """Send a test message to each channel in the settings. Exits 1 if any fails."""
    import secrets

    from rlmonitor.alerts.delivery.channels import NotDelivered, open_channels
    from rlmonitor.alerts.delivery.message import compose
    from rlmonitor.schema.alerts import Alert
    from rlmonitor.settings.address import public_url
    from rlmonitor.settings.home import Home
    from rlmonitor.settings.load import load_settings

    home = Home()
    settings = load_settings(home)
    channels = open_channels(settings.notify)
    if not channels:
        raise BadInput(f"no channel is set: add notify.urls or notify.webhooks to {home.config}")
    summary = "This is a test of rlmonitor's notifications. Nothing is wrong."
    alert = Alert(
        id=secrets.token_hex(6), name="test", severity="warning", step=None, summary=summary, runbook="/runbooks"
    )
    failed = False
    for channel in channels:
        try:
            channel.send(compose(alert, "firing", public_url(settings)))
            print(f"sent    {channel.label}")
        except NotDelivered as error:
            failed = True
            print(f"FAILED  {channel.label}: {error}")
    raise typer.Exit(failed)
