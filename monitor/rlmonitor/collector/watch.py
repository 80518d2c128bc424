"""The connection that a collector holds open.

The server takes its closing as evidence that the job has died, and sends down it what it wants from the job.
"""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from rlmonitor.collector.connection import ServerConnection
from rlmonitor.collector.presence import held_descriptors
from rlmonitor.schema.errors import MonitorError
from rlmonitor.schema.records import Job
from rlmonitor.schema.wire import WATCH_PATH, Downlink


class Watch:
    def __init__(self, connection: ServerConnection, job: Job, receive: Callable[[Downlink], None]) -> None:
        self._connection, self._job, self._receive = connection, job, receive
        self._closed = threading.Event()
        self._descriptor: int | None = None
        self._guard = threading.Lock()

    def run(self) -> None:
        while not self._closed.is_set():
            with suppress(MonitorError):  # the uploader reports trouble with the server
                self._listen()
            self._closed.wait(1)

    def close(self) -> None:
        self._closed.set()
        with self._guard, suppress(OSError):
            if self._descriptor is not None:
                with socket.socket(fileno=os.dup(self._descriptor)) as held:
                    held.shutdown(socket.SHUT_RDWR)

    def _listen(self) -> None:
        with self._connection.request("GET", WATCH_PATH, query={"run": self._job.run, "job": self._job.id}) as response:
            # A copy, because the response closes its own at the end of the stream.
            self._descriptor = os.dup(response.fileno())
            descriptors = {self._descriptor, response.fileno()}
            held_descriptors.update(descriptors)
            try:
                while not self._closed.is_set() and (line := response.readline()):
                    if line.strip():
                        self._receive(msgspec.json.decode(line, type=Downlink))
            finally:
                held_descriptors.difference_update(descriptors)
                with self._guard:
                    os.close(self._descriptor)
                    self._descriptor = None
