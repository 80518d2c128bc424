"""Chooses a sender's collector: the Ray actor while it answers, and otherwise one in this process."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from rlmonitor.client import ray_state
from rlmonitor.client.outbox import Outbox
from rlmonitor.collector.collector import Collector
from rlmonitor.collector.protocol import Destination, Greeting, Receipt
from rlmonitor.schema.errors import MonitorError
from rlmonitor.schema.records import Job

if TYPE_CHECKING:
    from rlmonitor.client.ray_link import RayLink


class Route:
    def __init__(
        self,
        outbox: Outbox,
        job: Job | None,
        destination: Destination | None,
        *,
        founder: bool,
        on_ray: Callable[[], None],
    ) -> None:
        """Without a destination, only an actor will do. `on_ray` runs before the first call to each Ray cluster."""
        self.link: RayLink | None = None
        self.ray_key: str | None = None
        self.node = ""
        self.founder = founder
        self._outbox, self._job, self._destination, self._on_ray = outbox, job, destination, on_ray
        self._local: Collector | None = None
        self._left_key: str | None = None

    def has_actor(self, greeting: Greeting) -> bool:
        self.notice_ray()
        if self.link is None or not self.link.connect(greeting):
            return False
        if self._local is not None and self._job is not None:
            self._close_local()
            self._outbox.reclaim(self._job.id)
        return True

    def send(self, greeting: Greeting, keep_waiting: Callable[[], bool]) -> Receipt | None:
        """Hands over the oldest load of the outbox, even an empty one."""
        through_actor = self.has_actor(greeting)
        load, receipt = self._outbox.take(), None
        if through_actor and self.link is not None:
            receipt = self.link.submit(greeting, load.parcels, keep_waiting)
        elif self._job is not None and self._destination is not None:
            if self._local is None:
                self._local = Collector(self._job, self._destination, watched=self.founder, stray_key=self.ray_key)
            try:
                receipt = self._local.submit(greeting, load.parcels)
            except MonitorError:  # neither the spool nor the server took it
                return None
        if receipt is not None:
            self._outbox.remove(load)
            # What a worker records after the last call belongs to the Ray job's next run, if there is one.
            self._outbox.job = self._job or (None if receipt.last_call else receipt.job)
        return receipt

    def post_to_starting_actor(self, greeting: Greeting) -> bool:
        """Needs no answer, since Ray finishes a worker's calls before it lets it exit."""
        load = self._outbox.take()
        posted = self.link is not None and self.link.post(replace(greeting, leaving=True), load.parcels)
        if posted:
            self._outbox.remove(load)
        return posted

    def join(self, job: Job, *, founder: bool) -> None:
        """Becomes part of a job that another process founded."""
        self._job = self._outbox.job = job
        self.founder = founder
        if not founder:
            self._job = self._destination = None
            if self.link is not None:
                self.link.founding = None

    def notice_ray(self) -> None:
        with ray_state.GATE:
            if not ray_state.usable():
                self.link = None
            elif self.link is None and ray_state.job_key() != self._left_key:
                from rlmonitor.client.ray_link import RayLink

                self._on_ray()
                self.ray_key, self.node = ray_state.job_key(), ray_state.node_id()
                founding = (self._job, self._destination) if self.founder and self._job and self._destination else None
                self.link = RayLink(self.ray_key, founding)

    def leave_ray(self) -> None:
        """For good, or until Ray has been shut down and started again."""
        if self.link is not None and self.founder:
            self.link.dismiss()
        self.link, self._left_key = None, self.ray_key

    def close(self) -> None:
        self.leave_ray()
        self._close_local()

    def _close_local(self) -> None:
        if self._local is not None:
            self._local.close()
            self._local = None
