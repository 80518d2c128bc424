"""Watches a log that is being written, as a hook in its trainer would."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from rlmonitor.collector.connection import ServerConnection
from rlmonitor.importers.logs.model import TrainingLog
from rlmonitor.importers.logs.reading import NoReward, read_log
from rlmonitor.importers.logs.sending import LogSender
from rlmonitor.importers.logs.tail import LogTail
from rlmonitor.schema.errors import ServerUnavailable
from rlmonitor.settings.home import Home

_POLL_SECONDS = 0.5
_BEAT_SECONDS = 5


class Follower:
    def __init__(self, connection: ServerConnection, home: Home, say: Callable[[str], None]) -> None:
        self.stop = threading.Event()
        self._connection, self._home, self._say = connection, home, say
        self._reachable = True

    def follow(self, path: Path, run: str | None, reward_key: str | None) -> None:
        """Returns once `stop` is set."""
        if (log := self._wait_for_reward(path, reward_key)) is None:
            return
        sender = LogSender(self._home, path, run, log.reward_key)
        what = f"{path} ({log.format}, reward key {log.reward_key})"
        with closing(LogTail(path, log)) as tail:
            del log  # its rows would stay in memory for as long as the run lasts
            sender.add(tail.poll())
            while not sender.attempts and not self.stop.wait(_POLL_SECONDS):  # its first line is half written
                sender.add(tail.poll())
            sender.go_live()
            try:
                self._relay(tail, sender, f"Following {what} as {sender.run}. Ctrl-C stops.")
            finally:
                self._leave(sender)

    def _wait_for_reward(self, path: Path, reward_key: str | None) -> TrainingLog | None:
        said = ""
        while True:
            started = time.monotonic()
            try:
                return read_log(path, reward_key)
            except NoReward as error:
                if str(error) != said:
                    self._say(f"Waiting for a reward. So far, {error}")
                    said = str(error)
            if self.stop.wait(max(_POLL_SECONDS, 20 * (time.monotonic() - started))):
                return None

    def _relay(self, tail: LogTail, sender: LogSender, greeting: str) -> None:
        ended, next_beat = False, 0.0
        while True:
            ending = tail.exit_code is not None and not ended
            ended = tail.exit_code is not None
            if ending:
                sender.add([], final=True)
                sender.end("the log says that training has ended", tail.exit_code or 0)
            elif not ended and self._reachable and time.monotonic() >= next_beat:
                sender.beat()
                next_beat = time.monotonic() + _BEAT_SECONDS
            self._flush(sender)
            if greeting:
                self._say(greeting)
                greeting = ""
            if ending:
                self._say("The log says that training has ended. Watching in case it starts again.")
            stopping = self.stop.wait(_POLL_SECONDS)
            if rows := tail.poll():
                sender.add(rows)
                ended = False
            if stopping:
                return

    def _leave(self, sender: LogSender) -> None:
        sender.add([], final=True)
        sender.end("no longer followed: the job itself may still be running")
        self._flush(sender)
        if sender.outbox:
            sender.spool()
            self._say(f"Some rows wait in the spool. Send them with: rlmonitor sync {self._home.spools}")

    def _flush(self, sender: LogSender) -> None:
        try:
            sender.flush(self._connection)
        except ServerUnavailable as error:
            if self._reachable:
                self._say(f"Keeping new rows until the server is back: {error}")
            self._reachable = False
        else:
            if not self._reachable:
                self._say("The server is back, and has every row.")
            self._reachable = True
