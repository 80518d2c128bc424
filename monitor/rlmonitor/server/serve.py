"""Runs the server in this process: one for each home."""

import asyncio
import errno
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

import uvicorn

from rlmonitor.collector.presence import ProcessLock
from rlmonitor.schema.errors import BadInput, Conflict
from rlmonitor.server.app import create_app
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.address import join_address, read_server_record
from rlmonitor.settings.home import Home

Callback = Callable[[], None]


@contextmanager
def owning(home: Home) -> Iterator[None]:
    """SQLite's write-ahead log is safe only from one host, and homes are often shared between hosts."""
    home.create()
    lock = ProcessLock(home.server_lock)
    acquired, record = lock.acquire(), read_server_record(home)
    if not acquired:
        where = f" at {record.url} (pid {record.pid} on {record.host})" if record else ""
        raise Conflict(
            f"a server already runs on {home.root}{where}. Stop it with `rlmonitor down`, or set RLMONITOR_HOME."
        )
    try:
        yield
    finally:
        home.server_record.unlink(missing_ok=True)
        lock.release()


def listen(host: str, port: int) -> socket.socket:
    try:
        family = (
            socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0] if host != "localhost" else socket.AF_INET
        )
        listener = socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=host == "::")
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply on a reused connection waits 40 ms
        return listener
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(f"port {port} on {host} is already in use: choose another with --port") from error
        raise BadInput(f"can't listen on {join_address(host, port)}: {error.strerror}") from error


class _Server(uvicorn.Server):
    def __init__(self, monitor: Monitor, token: str, when_ready: Callback, before_stopping: Callback) -> None:
        # No access log: a query may hold the token.
        super().__init__(
            uvicorn.Config(
                create_app(monitor, token),
                log_config=None,
                access_log=False,
                ws="none",
                timeout_graceful_shutdown=5,
                timeout_keep_alive=75,  # the default would close a connection just as the next scrape is due
            )
        )
        self._monitor, self._when_ready, self._before_stopping = monitor, when_ready, before_stopping

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        threading.Thread(target=self._when_ready, name="rlmonitor-ready", daemon=True).start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self._before_stopping)
        self._monitor.watchers.hang_up()
        await super().shutdown(sockets)


def serve(
    monitor: Monitor, token: str, listener: socket.socket, when_ready: Callback, before_stopping: Callback
) -> None:
    """Returns after SIGINT, SIGTERM or SIGHUP."""
    logging.getLogger("uvicorn").setLevel(logging.WARNING)
    server = _Server(monitor, token, when_ready, before_stopping)

    def stop(number: int, frame: FrameType | None) -> None:
        server.should_exit = True

    # Uvicorn raises the signal again when it has stopped, and there is still a stack to take down.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, stop)
    server.run([listener])
