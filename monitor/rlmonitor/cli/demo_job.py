"""The demo's job, as a child of `up`."""

import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from rlmonitor.settings.home import Home
from rlmonitor.stack.children import Children, kill_group

_STOP_SECONDS = 10


class DemoJob:
    def __init__(self, home: Home, url: str, children: Children) -> None:
        self._environment = {**os.environ, "RLMONITOR_HOME": str(home.root), "RLMONITOR_URL": url}
        self._children = children
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self._process = self._children.start([sys.executable, "-m", "rlmonitor.demo", "--quiet"], self._environment)
        if self._process is not None:
            threading.Thread(target=self._clear_up_after, args=[self._process], daemon=True).start()

    def interrupt(self) -> None:
        """While the server still listens, so that the run gets its end."""
        if self._process is not None:
            self._process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)

    def _clear_up_after(self, process: subprocess.Popen[bytes]) -> None:
        status = process.wait()
        kill_group(process.pid)
        if status > 0 and not self._children.closing.is_set():
            logging.getLogger("rlmonitor").error("The demo exited with status %d. The server goes on.", status)
