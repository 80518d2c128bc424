"""Queues a message for each channel, and keeps trying until it is delivered."""

import logging
import threading
import time
from collections import Counter

import msgspec

from rlmonitor.alerts.delivery.channels import Channel, NotDelivered, call, check_http_url, open_channels
from rlmonitor.alerts.delivery.message import Message, compose
from rlmonitor.alerts.silences import Silences
from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.errors import MonitorError
from rlmonitor.settings.notify import NotifySettings
from rlmonitor.store.office import Office

log = logging.getLogger("rlmonitor")
_LONGEST_WAIT_SECONDS = 120
_TRIES_AT_ONCE = 5
_KEEP_NS = 90 * 86400 * 10**9
_STOP_SECONDS = 12  # for a message in flight, which would be sent again if it were not marked


class Notifier:
    def __init__(self, settings: NotifySettings, office: Office, silences: Silences, server_url: str) -> None:
        self.outcomes: Counter[str] = Counter(sent=0, failed=0)
        self._settings, self._office, self._silences, self._server_url = settings, office, silences, server_url
        self._channels = {channel: threading.Event() for channel in open_channels(settings)}
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._serve, args=item, daemon=True) for item in self._channels.items()
        ]
        if settings.heartbeat_url:
            check_http_url(settings.heartbeat_url, "notify.heartbeat_url")
            self._threads.append(threading.Thread(target=self._beat, args=[settings.heartbeat_url], daemon=True))

    def start(self) -> None:
        with self._office.open() as database:
            database.execute("DELETE FROM messages WHERE queued_ns < ?", (time.time_ns() - _KEEP_NS,))
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for wake in self._channels.values():
            wake.set()
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def tell(self, alert: Alert) -> None:
        """Being told twice changes nothing."""
        wanted = alert.severity == "critical" or self._settings.min_severity == "warning"
        if not (alert.notify and wanted):
            return
        silenced = self._silences.covers(alert)  # on record as done, so that its end can't bring it up later
        for channel, wake in self._channels.items():
            messages = [compose(alert, "firing", self._server_url)]  # it may have come and gone in one upload
            if not alert.firing and self._settings.resolved and (alert.ending == "recovered" or not channel.for_people):
                messages.append(compose(alert, "resolved", self._server_url))
            rows = [(each.id, channel.key, time.time_ns(), silenced, msgspec.msgpack.encode(each)) for each in messages]
            with self._office.open() as database:
                database.executemany("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?)", rows)
            wake.set()

    def pending(self) -> int:
        return sum(len(self._waiting(channel)) for channel in self._channels)

    def _waiting(self, channel: Channel) -> list[tuple[int, bytes]]:
        with self._office.open() as database:
            query = "SELECT rowid, record FROM messages WHERE channel = ? AND NOT done ORDER BY rowid"
            return database.execute(query, (channel.key,)).fetchall()

    def _serve(self, channel: Channel, wake: threading.Event) -> None:
        pause, unmarked, refusals = 1, set[int](), Counter[str]()
        while not self._stopping.is_set():
            wake.clear()
            try:
                self._send_waiting(channel, unmarked, refusals)
            except Exception as error:
                if pause == 1:
                    cause = error if isinstance(error, MonitorError) else type(error).__name__
                    log.warning("Can't notify %s: %s. It will be tried until it works.", channel.label, cause)
                wake.wait(pause)
                pause = min(2 * pause, _LONGEST_WAIT_SECONDS)
            else:
                pause = 1
                wake.wait()

    def _send_waiting(self, channel: Channel, unmarked: set[int], refusals: Counter[str]) -> None:
        """A message that is refused holds up only its own alert. `unmarked` are sent, but not yet on record."""
        failures: dict[str, NotDelivered] = {}
        waiting = [(row, msgspec.msgpack.decode(record, type=Message)) for row, record in self._waiting(channel)]
        for row, message in sorted(waiting, key=lambda each: refusals[each[1].alert.id]):
            if message.alert.id in failures or len(failures) >= _TRIES_AT_ONCE or self._stopping.is_set():
                continue
            try:
                if row not in unmarked:
                    channel.send(message)
                    unmarked.add(row)
                    self.outcomes["sent"] += 1
            except NotDelivered as error:
                failures[message.alert.id] = error
                refusals[message.alert.id] += 1
                self.outcomes["failed"] += 1
                continue
            with self._office.open() as database:
                database.execute("UPDATE messages SET done = 1, record = x'' WHERE rowid = ?", (row,))
            unmarked.discard(row)
        for failure in failures.values():
            raise failure

    def _beat(self, url: str) -> None:
        failing = False
        while not self._stopping.is_set():
            try:
                call(url)
                failing = False
            except NotDelivered as error:
                if not failing:
                    log.warning("Can't reach notify.heartbeat_url: %s", error)
                failing = True
            self._stopping.wait(self._settings.heartbeat_seconds)
