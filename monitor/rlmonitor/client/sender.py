"""The one background thread of a process: it batches, encodes and sends."""

import math
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import msgspec

from rlmonitor.client import guard
from rlmonitor.client.buffer import BUFFER
from rlmonitor.client.outbox import Outbox
from rlmonitor.client.packer import Packer
from rlmonitor.client.route import Route
from rlmonitor.client.stacks import own_stacks
from rlmonitor.collector import marker
from rlmonitor.collector.clock import Clock
from rlmonitor.collector.protocol import BASE_INTERVAL_SECONDS, Greeting, Receipt
from rlmonitor.schema.records import Process
from rlmonitor.schema.wire import Priority

_HEARTBEAT_SECONDS = 0.9
_UNHEARD_HEARTBEAT_SECONDS = 10  # while nobody takes them
_EAGER_SECONDS = 30  # how long a new sender looks for its collector often
_ACTOR_PATIENCE_SECONDS = 10
_RENEW_SECONDS = 60
_CLOCK_SECONDS = 2  # how long the first records wait to be put on the server's clock
_LAST_ROLLOUTS_SECONDS = 5


class Sender:
    def __init__(self, process: Process, outbox: Outbox, route: Route) -> None:
        self.outbox, self.route = outbox, route
        self.clock = Clock()
        self.packer = Packer(process, self.clock)
        self.greeting = Greeting(process.id, leader=process.leader)
        self.patience: float = _ACTOR_PATIENCE_SECONDS
        # The fork of a Ray worker can reach no collector. It leaves spools under its parent's id, for that to send on.
        self.relay: str | None = None
        self.has_children = False
        self.receipt: Receipt | None = None  # of the last attempt
        self._errands: queue.SimpleQueue[tuple[Callable[[], None], threading.Event]] = queue.SimpleQueue()
        self._stopped = False
        self._renewed = time.monotonic()
        self._eager_until = self._renewed + _EAGER_SECONDS
        self._beat = -math.inf
        self._clock_due = self._renewed + _CLOCK_SECONDS
        self._stack_request = 0
        self._thread = threading.Thread(target=self._run, name="rlmonitor-sender", daemon=True)

    def start(self) -> None:
        if (shared := marker.create_marker(self.greeting.sender)) is not None:
            BUFFER.in_phase = shared
            shared[0] = bool(BUFFER.open_phases)
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        BUFFER.wake.set()

    def ask(self, errand: Callable[[], None]) -> threading.Event:
        """Runs `errand` on the sender's thread. The event is set when it is done."""
        done = threading.Event()
        self._errands.put((errand, done))
        BUFFER.wake.set()
        return done

    def describe_as(self, **changes: object) -> None:
        self.packer.process = msgspec.structs.replace(self.packer.process, **changes)
        self.greeting = replace(self.greeting, leader=self.packer.process.leader)

    def pack(self, *, heartbeat: bool = False, leaving: bool = False) -> None:
        BUFFER.wake.clear()
        for parcel in self.packer.drain(heartbeat=heartbeat or leaving, leaving=leaving):
            self.outbox.add(parcel)

    def flush(self, greeting: Greeting | None = None) -> Receipt | None:
        """Sends one load of the outbox, and does what the receipt asks."""
        greeting = greeting or self.greeting
        asked_ns = time.monotonic_ns()
        self.receipt = receipt = self.route.send(greeting, lambda: self._keep_waiting(asked_ns))
        if self.route.node != self.packer.process.node:
            self.describe_as(node=self.route.node)
        if receipt is None:
            return None
        if receipt.clock_ns is not None:
            self.clock.follow(receipt.clock_ns, asked_ns)
            self._clock_due = 0.0
        for note in receipt.notes:
            guard.warn_once(note.kind, note.text) if note.kind else guard.tell(note.text)
        if receipt.stack_request > self._stack_request:
            self.outbox.add(self.packer.parcel(Priority.DETAIL, reports=own_stacks(self.packer.process.id)))
        self._stack_request = receipt.stack_request
        return receipt

    def leave_on_disk(self) -> bool:
        job = self.outbox.job
        return self.outbox.abandon(self.relay or (job.id if job else self.route.ray_key))

    def await_rollouts(self, deadline: float) -> None:
        """Until the worker has processed those logged so far. Heartbeats go on meanwhile."""
        while BUFFER.rollouts.unfinished and (now := time.monotonic()) < deadline:
            if now - self._beat >= _HEARTBEAT_SECONDS:
                self._beat = now
                self.pack(heartbeat=True)
                self.flush()
            time.sleep(0.01)

    def _run(self) -> None:
        marker.remove_old_markers(self.greeting.sender)
        while not self._stopped:
            done = None
            try:
                if not self._errands.empty():
                    errand, done = self._errands.get()
                    BUFFER.wake.clear()
                    errand()
                elif time.monotonic() < self._clock_due and not BUFFER.wake.is_set():
                    self.flush()
                    BUFFER.wake.wait(0.05 if self._clock_due else 0)
                else:
                    self._cycle()
            except Exception as error:
                guard.contain_in_background(error, "sending")
                time.sleep(0 if done else 1)
            if done is not None:
                done.set()

    def _cycle(self) -> None:
        now = time.monotonic()
        heartbeat = now - self._beat >= (_HEARTBEAT_SECONDS if self.receipt else _UNHEARD_HEARTBEAT_SECONDS)
        self._beat = now if heartbeat else self._beat
        if now - self._renewed > _RENEW_SECONDS:
            self._renewed = now
            marker.renew_marker(self.greeting.sender)
        if self.relay:
            self.pack()
            self.leave_on_disk()
            BUFFER.wake.wait(2 * BASE_INTERVAL_SECONDS)
            return
        if self.has_children:
            self.outbox.reclaim(self.greeting.sender)
        self.pack(heartbeat=heartbeat)
        receipt = self.flush()
        if receipt and receipt.last_call and not self.greeting.answers_last_call:
            self.await_rollouts(now + _LAST_ROLLOUTS_SECONDS)
            self.pack(heartbeat=True)
            while self.outbox and self.flush():
                pass
            self.greeting = replace(self.greeting, answers_last_call=True)
            self._eager_until = now + _EAGER_SECONDS  # the job may start another run
            self.flush()
        elif receipt and not receipt.last_call and self.greeting.answers_last_call:
            self.greeting = replace(self.greeting, answers_last_call=False)  # a new run
        if self._errands.empty() and not self._stopped and not (receipt and self.outbox):
            seeking = BASE_INTERVAL_SECONDS / 2 if now < self._eager_until else 2 * BASE_INTERVAL_SECONDS
            BUFFER.wake.wait(receipt.interval if receipt and not receipt.last_call else seeking)

    def _keep_waiting(self, asked_ns: int) -> bool:
        if BUFFER.wake.is_set():
            self.pack()
        return not self._stopped and time.monotonic_ns() - asked_ns < self.patience * 1e9
