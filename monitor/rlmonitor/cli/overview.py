"""What `up` and `status` say about a running server."""

import sys
from urllib.parse import quote

from rlmonitor.settings.address import ServerRecord


def print_addresses(record: ServerRecord, token: str) -> None:
    """The token goes only to a terminal, never into a log."""
    link = f"{record.url}/?token={quote(token, safe='')}" if sys.stdout.isatty() else record.url
    lines = [f"{name:<14}{address}" for name, address in {"rlmonitor": link, **record.programs}.items()]
    print("\n".join([*lines, *record.notes]), flush=True)
