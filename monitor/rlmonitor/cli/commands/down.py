"""`rlmonitor down`."""

import os
import signal
import socket
import time

from rlmonitor.schema.errors import Conflict

_STOP_SECONDS = 60


def command() -> None:
    """Stop the server of this home, and what it started."""
    from rlmonitor.collector import processes
    from rlmonitor.collector.presence import ProcessLock
    from rlmonitor.settings.address import read_server_record
    from rlmonitor.settings.home import Home
    from rlmonitor.stack.children import stop_leftovers

    home = Home()
    record = read_server_record(home)
    if record and record.pid_space != processes.pid_space():
        lock = ProcessLock(home.server_lock)
        if record.host != socket.gethostname() or not lock.acquire():
            raise Conflict(f"the server of {home.root} was started on {record.host}, or by another user: stop it there")
        lock.release()
        record = None  # it is from before a reboot
    if record is None or not processes.is_alive(record.pid, record.born):
        home.server_record.unlink(missing_ok=True)
        stopped = " Stopped what the last one left running." if stop_leftovers(home) else ""
        print(f"No server is running on {home.root}.{stopped}")
        return
    os.kill(record.pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while processes.is_alive(record.pid, record.born):
        if time.monotonic() > deadline:
            raise Conflict(f"the server (pid {record.pid}) has not stopped after {_STOP_SECONDS} s")
        time.sleep(0.05)
    print("Stopped.")
