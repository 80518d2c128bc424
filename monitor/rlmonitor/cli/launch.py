"""Starts the server with its stack, in the foreground or in the background."""

import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import msgspec

from rlmonitor.cli.demo_job import DemoJob
from rlmonitor.cli.overview import print_addresses
from rlmonitor.collector import processes
from rlmonitor.schema.errors import Conflict
from rlmonitor.settings.address import ServerRecord, local_url, read_server_record
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.stack.children import Children
from rlmonitor.stack.health import unready_programs
from rlmonitor.stack.logs import open_log
from rlmonitor.stack.plan import Plan, prepare
from rlmonitor.stack.supervisor import Supervisor

_START_SECONDS = 180
_STACK_SECONDS = 90
_COLOURS = {logging.CRITICAL: "1;31", logging.ERROR: "31", logging.WARNING: "33"}


def in_foreground(home: Home, settings: Settings, *, demo: bool, server_only: bool) -> None:
    from rlmonitor.server import serve
    from rlmonitor.server.monitor import Monitor

    _log_to_terminal()
    record = ServerRecord(
        url=local_url(settings.host, settings.port),
        pid=os.getpid(),
        pid_space=processes.pid_space(),
        born=processes.birth_of(os.getpid()),
        host=socket.gethostname(),
    )
    with ExitStack() as running:
        running.enter_context(serve.owning(home))
        listener = running.enter_context(serve.listen(settings.host, settings.port))
        children = running.enter_context(Children(home))
        plan = Plan([], []) if server_only else prepare(home, settings, running)
        record.programs = {launch.program.title: launch.url for launch in plan.launches}
        record.notes = plan.notes
        token, monitor = home.token(), Monitor(home, settings)
        demo_job = DemoJob(home, record.url, children)
        _write_record(home, record)

        def when_ready() -> None:
            """Runs in a thread of its own, beside the server."""
            print_addresses(home, record, token)
            if demo:
                demo_job.start()
            deadline = time.monotonic() + _STACK_SECONDS
            for supervisor in [Supervisor(home, launch, children) for launch in plan.launches]:
                supervisor.wait(deadline)
            record.ready = True
            if not children.closing.is_set():
                _write_record(home, record)

        serve.serve(monitor, token, listener, when_ready, demo_job.interrupt)


def in_background(home: Home, settings: Settings, *, demo: bool, server_only: bool) -> None:
    command = [sys.executable, "-m", "rlmonitor", "up", f"--host={settings.host}", f"--port={settings.port}"]
    command += ["--demo"] * demo + ["--server-only"] * server_only
    home.create(home.logs)
    log_path = home.logs / "server.log"
    with open_log(log_path) as log:
        start = log.tell()
        environment = {**os.environ, "RLMONITOR_HOME": str(home.root)}
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        record = read_server_record(home)
        if record and record.pid == server.pid and record.ready:
            print_addresses(home, record, home.token(), unready_programs(home, record))
            print(f"Its log is {log_path}. Stop it with `rlmonitor down`.")
            return
        time.sleep(0.05)
    server.terminate()
    said = log_path.read_bytes()[start:].decode(errors="replace").strip().removeprefix("rlmonitor: ")
    raise Conflict(said or f"the server did not start within {_START_SECONDS} s")


def _write_record(home: Home, record: ServerRecord) -> None:
    draft = home.server_record.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(record))
    draft.replace(home.server_record)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line, colour = super().format(record), _COLOURS.get(record.levelno)
        return (
            f"\x1b[{colour}m{line}\x1b[0m" if colour and sys.stdout.isatty() and "NO_COLOR" not in os.environ else line
        )


def _log_to_terminal() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("rlmonitor").setLevel(logging.INFO)
