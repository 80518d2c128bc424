"""Keeps one outside program running."""

import logging
import subprocess
import threading
import time
from contextlib import suppress

from rlmonitor.schema.wording import duration
from rlmonitor.settings.home import Home
from rlmonitor.stack import health, logs
from rlmonitor.stack.children import Children, kill_group
from rlmonitor.stack.plan import Launch

log = logging.getLogger("rlmonitor")
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60


class Supervisor:
    def __init__(self, home: Home, launch: Launch, children: Children) -> None:
        self._home, self._launch, self._children = home, launch, children
        self._program, self._log_path = launch.program, logs.log_path(home, launch.program)
        self._settled = threading.Event()  # it has been ready, or has failed, at least once
        self._last_failure = ""
        threading.Thread(target=self._keep_running, name=f"rlmonitor-{self._program.name}", daemon=True).start()

    def wait(self, deadline: float) -> None:
        if not self._settled.wait(max(0, deadline - time.monotonic())):
            log.warning("%s is still starting. Its log is %s.", self._program.title, self._log_path)

    def _keep_running(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            started = time.monotonic()
            try:
                failure = self._run_once()
            except OSError as error:
                failure = f"can't be started: {error}"
            if self._children.closing.is_set():
                return
            if time.monotonic() - started > _LONGEST_PAUSE_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            if failure != self._last_failure:
                log.error(
                    "%s %s. Its log is %s. Starting it again in %s.",
                    self._program.title,
                    failure,
                    self._log_path,
                    duration(pause),
                )
            self._last_failure = failure
            self._settled.set()
            self._children.closing.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _run_once(self) -> str:
        """Says how the program ended."""
        with logs.open_log(self._log_path) as output:
            since = output.tell()
            process = self._children.start(self._launch.command, self._launch.environment, output)
        if process is None:
            return ""
        self._until_ready(process)
        while process.returncode is None:
            with suppress(OSError):
                logs.rotate(self._log_path)
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
        kill_group(process.pid)
        if process.returncode < 0:
            return f"was killed by signal {-process.returncode}"
        complaint = logs.last_complaint(self._log_path, since)
        return f"exited with status {process.returncode}" + (f": {complaint}" if complaint else "")

    def _until_ready(self, process: subprocess.Popen[bytes]) -> None:
        while process.poll() is None:
            if health.is_ready(self._home, self._program, self._launch.url):
                if self._last_failure:
                    log.info("%s is running again.", self._program.title)
                self._last_failure = ""
                self._settled.set()
                return
            time.sleep(0.1)
