"""A process in a run: its sender, and the callers' side of starting and stopping it."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rlmonitor.client import guard, lifecycle, outcome, ray_state
from rlmonitor.client.config import plain_config, scrub
from rlmonitor.client.identity import new_job, this_process
from rlmonitor.client.outbox import Outbox
from rlmonitor.client.route import Route
from rlmonitor.client.sender import Sender
from rlmonitor.client.values import to_step
from rlmonitor.collector.connection import ServerConnection
from rlmonitor.collector.protocol import Destination
from rlmonitor.schema import limits
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.records import End, Job, Start
from rlmonitor.settings.address import local_url, server_url
from rlmonitor.settings.home import Home
from rlmonitor.settings.load import load_settings, override
from rlmonitor.settings.model import Settings

_GOODBYE_SECONDS = 1
_GRACE_SECONDS = 1  # for the sender's thread to notice a deadline


@dataclass(frozen=True)
class Inheritance:
    """What the child of a fork needs to report into its parent's run."""

    job: Job | None
    destination: Destination | None
    ray_key: str | None
    parent: str  # its sender's id


class Member:
    def __init__(self, sender: Sender, settings: Settings, destination: Destination | None) -> None:
        self._sender, self._destination = sender, destination
        self._seconds = settings.client.finish_seconds
        self._ending: tuple[End, Callable[[], bool]] | None = None

    @classmethod
    def founding(
        cls,
        project: str,
        name: str,
        config: object,
        url: str | None,
        total_steps: int | None,
        alerts: Mapping[str, object] | None,
        earlier: "Member | None",
        on_ray: Callable[[], None],
    ) -> "Member":
        """A bad argument other than the name costs only itself."""
        job, home = new_job(project, name), Home()
        settings = _settings(home)
        destination, start = _destination(home, settings, url), Start()
        try:
            start.config = plain_config(config, destination.token)
            start.total_steps = None if total_steps is None else max(0, to_step(total_steps))
            override(settings.alerts, alerts or {}, "init(alerts=...)")
            start.alerts = plain_config(alerts, "")
        except Exception as error:
            guard.contain(error, "an argument of init")
        outbox = earlier._retire() if earlier else Outbox(home.spools, destination.spool_bytes)
        outbox.job = job
        route = Route(outbox, job, destination, founder=True, on_ray=on_ray)
        sender = Sender(this_process(leader=True, forked=False), outbox, route)
        outcome.watch_exit()
        sender.ask(lambda: lifecycle.begin(sender, job, start))
        sender.start()
        return cls(sender, settings, destination)

    @classmethod
    def joining(cls, inheritance: Inheritance | None, on_ray: Callable[[], None]) -> "Member":
        home = Home()
        settings = _settings(home)
        job, destination = (inheritance.job, inheritance.destination) if inheritance else (None, None)
        outbox = Outbox(home.spools, settings.client.spool_mib * limits.MIB)
        outbox.job = job
        route = Route(outbox, job, destination, founder=False, on_ray=on_ray)
        with ray_state.GATE:
            inherited_key = inheritance.ray_key if inheritance else None
            route.ray_key = ray_state.job_key() if ray_state.usable() else inherited_key
        sender = Sender(this_process(leader=False, forked=inheritance is not None), outbox, route)
        sender.relay = inheritance.parent if inheritance and not destination else None
        sender.start()
        return cls(sender, settings, destination)

    @property
    def leads(self) -> bool:
        return self._sender.packer.process.leader

    def finish(self, exit_code: int) -> bool:
        """Whether it ended the run."""
        return self._end(outcome.at_finish(exit_code))

    def exit(self) -> None:
        if self.leads and not ray_state.in_worker():
            self._end(outcome.at_exit())
        elif self._destination is not None and not ray_state.connected():
            self._ask(lambda deadline: lifecycle.end_run(self._sender, None, deadline), self._seconds)()
        else:
            # A call into Ray would end an exiting worker at once, and its exit says nothing about success.
            if ray_state.usable():
                self.leave_ray()
            self._retire()
            lifecycle.abandon(self._sender, stored=True)

    def leave_ray(self) -> None:
        if ray_state.in_worker():
            self._ask(lambda deadline: lifecycle.say_goodbye(self._sender, deadline), _GOODBYE_SECONDS)()
        else:
            self._ask(lambda deadline: lifecycle.leave_ray(self._sender, deadline), self._seconds / 2)()

    def expect_child(self) -> None:
        self._sender.has_children = self._destination is None

    def bequeath(self) -> Inheritance:
        return Inheritance(
            self._sender.outbox.job, self._destination, self._sender.route.ray_key, self._sender.greeting.sender
        )

    def _end(self, ended: outcome.Outcome) -> bool:
        token = self._destination.token if self._destination else ""
        end = End(
            time_ns=time.time_ns(),
            exit_code=max(-(2**31), min(ended.exit_code, 2**31)),
            reason=scrub(ended.reason, token)[: limits.TEXT_CHARS],
            traceback=scrub(ended.traceback, token)[-limits.TRACEBACK_CHARS :],
        )
        sender = self._sender

        def errand(deadline: float) -> None:
            # Only on the sender's thread is it settled whether this process leads.
            lifecycle.end_run(sender, end, deadline) if self.leads else lifecycle.hand_over(sender, deadline)

        # After Ctrl-C in `finish`, the exit handler comes here too. The run has only the one end.
        self._ending = self._ending or (end, self._ask(errand, self._seconds))
        end, wait = self._ending
        if not wait() and self.leads:
            lifecycle.rescue(sender, end)
        self._ending = None
        return self.leads

    def _ask(self, errand: Callable[[float], None], seconds: float) -> Callable[[], bool]:
        """Returns a way to wait for the errand, which says whether it was done in time."""
        deadline = time.monotonic() + seconds
        done = self._sender.ask(lambda: errand(deadline))
        return lambda: done.wait(deadline + _GRACE_SECONDS - time.monotonic())

    def _retire(self) -> Outbox:
        """Stops the sender, and returns what it has not sent."""
        self._sender.stop()
        self._sender.pack(leaving=not self.leads)
        return self._sender.outbox


def _settings(home: Home) -> Settings:
    try:
        return load_settings(home)
    except (BadInput, OSError) as error:
        guard.contain(error, "reading the settings", records=0)
        return Settings(url=os.environ.get("RLMONITOR_URL"))


def _destination(home: Home, settings: Settings, url: str | None) -> Destination:
    """With a bad URL or an unreadable token, no server takes the run: it waits in the spool for `sync`."""
    address, token = local_url(settings.host, settings.port), ""
    try:
        address = ServerConnection(url or server_url(home, settings), token).url
        token = home.token()
    except (BadInput, OSError) as error:
        guard.contain(error, "finding the server", records=0)
    given_home = str(home.root) if os.environ.get("RLMONITOR_HOME") else None
    return Destination(address, token, given_home, settings.client.spool_mib * limits.MIB, settings.hardware)
