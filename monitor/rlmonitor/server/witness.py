"""Learns about a job's processes: directly if they share this host, and otherwise through their collector."""

import threading
from collections.abc import Callable, Sequence

from rlmonitor.collector import processes
from rlmonitor.schema.records import Process, ProcessReport
from rlmonitor.schema.wire import Downlink
from rlmonitor.server.watchers import Watchers


class RunWitness:
    def __init__(self, run: str, watchers: Watchers, receive: Callable[[Sequence[ProcessReport]], None]) -> None:
        self._run, self._watchers, self._receive = run, watchers, receive

    def inquire(self, wanted: Sequence[Process], stacks: bool) -> None:
        remote = [process for process in wanted if process.pid_space != processes.pid_space()]
        if remote or stacks:
            self._watchers.send(self._run, Downlink(inspect=remote, stacks=stacks))
        if len(remote) < len(wanted):
            threading.Thread(target=lambda: self._receive(processes.inspect(wanted, stacks)), daemon=True).start()

    def can_see_alive(self, process: Process) -> bool:
        return processes.runs_here(process)
