"""How commands reach the running server."""

from rlmonitor.collector.connection import ServerConnection
from rlmonitor.schema.errors import ServerUnavailable
from rlmonitor.settings.address import server_url
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings


def connect() -> ServerConnection:
    home = Home()
    connection = ServerConnection(server_url(home, load_settings(home)), home.token(), timeout=120)
    try:
        connection.get_json("/healthz")
    except ServerUnavailable as error:
        raise ServerUnavailable(f"{error}. Start one with `rlmonitor up`, or set RLMONITOR_URL.") from error
    return connection
