"""What `up` and `status` say about a running server."""

import sys
from collections.abc import Collection
from urllib.parse import quote

from rlmonitor.settings.address import ServerRecord
from rlmonitor.settings.home import Home
from rlmonitor.stack import credentials, health, logs
from rlmonitor.stack.programs import Program


def print_addresses(home: Home, record: ServerRecord, token: str, unready: Collection[Program] = ()) -> None:
    """The token goes only to a terminal, never into a log."""
    link = f"{record.url}/?token={quote(token, safe='')}" if sys.stdout.isatty() else record.url
    lines = [f"{'rlmonitor':<14}{link}"]
    for program, url in health.running_programs(record).items():
        login = f"user {credentials.USER}, password in {home.root / credentials.password_file(program)}"
        remark = f"NOT READY: {logs.where_to_look(home, program)}" if program in unready else login
        lines.append(f"{program.title:<14}{url:<23} {remark}")
    print("\n".join([*lines, *record.notes]), flush=True)
