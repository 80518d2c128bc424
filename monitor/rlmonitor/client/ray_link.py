"""A sender's link to the collector actor of its Ray job."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import ray

from rlmonitor.client import guard, ray_state
from rlmonitor.collector import actor
from rlmonitor.collector.protocol import Destination, Greeting, Receipt
from rlmonitor.schema.records import Job
from rlmonitor.schema.wire import Parcel

Result = TypeVar("Result")
_POLL_SECONDS = 0.05
_LOOKUP_SECONDS = 0.2
_STARTS_BEFORE_WARNING = 3
_FAILED_START_SECONDS = 20


class RayLink:
    """Finds the actor, or with `founding` makes it, and does so again whenever it dies."""

    def __init__(self, key: str, founding: tuple[Job, Destination] | None) -> None:
        self.key = key
        self.founding = founding
        self.job: Job | None = None  # the actor's, while it answers
        self._name: str | None = key
        self._actor: Any = None
        self._hello: Any = None
        self._looked = 0.0
        self._failed_starts = 0

    def connect(self, greeting: Greeting) -> bool:
        """Takes the next step towards an actor that answers, and waits only a moment. Whether it has one."""
        if self.job is None:
            self._in_ray(lambda: self._greet(greeting))
        if self.job is None and self._hello is not None and (receipt := self._poll(self._hello)):
            self._hello = None
            if self.founding and receipt.job.run != self.founding[0].run:
                self._name = self._actor = None  # another run has this Ray job's actor, so ours gets its own
            else:
                self.job, self._failed_starts = receipt.job, 0
        return self.job is not None

    def submit(self, greeting: Greeting, parcels: Sequence[Parcel], keep_waiting: Callable[[], bool]) -> Receipt | None:
        """None if the actor failed or was given up on. It may have the parcels even so."""
        call = self._in_ray(lambda: self._actor.submit.remote(greeting, parcels))
        while self.job is not None:
            if receipt := self._poll(call):
                return receipt
            if not keep_waiting():
                self.job = None
        return None

    def post(self, greeting: Greeting, parcels: Sequence[Parcel]) -> bool:
        """Only to an actor that has been found, and has not yet answered."""
        return self._hello is not None and bool(self._in_ray(lambda: self._actor.submit.remote(greeting, parcels)))

    def dismiss(self) -> None:
        """Ends the actor, which frees its name for the job's next run."""

        def close() -> None:
            if self.job is not None:
                ray.wait([self._actor.close.remote()], timeout=2)
            ray.kill(self._actor)

        if self._actor is not None:
            self._in_ray(close)
        self._forget()

    def _greet(self, greeting: Greeting) -> None:
        if self._actor is None and time.monotonic() - self._looked >= _LOOKUP_SECONDS:
            self._looked = time.monotonic()
            self._actor = (
                actor.create_actor(self._name, *self.founding) if self.founding else actor.find_actor(self.key)
            )
        if self._actor is not None and self._hello is None:
            self._hello = self._actor.submit.remote(greeting, [])

    def _poll(self, call: Any) -> Receipt | None:
        def fetch() -> Receipt | None:
            done, _ = ray.wait([call], timeout=_POLL_SECONDS)
            return ray.get(call, timeout=5) if done else None

        return self._in_ray(fetch)

    def _in_ray(self, action: Callable[[], Result]) -> Result | None:
        with ray_state.GATE:
            try:
                if ray_state.usable():
                    return action()
            except (ray.exceptions.ActorUnavailableError, ray.exceptions.RayTaskError):
                self.job = self._hello = None  # it is restarting, or can't take more just now
                if self.founding:
                    return None  # dropping the founder's handle would end it
            except (ray.exceptions.RayError, ValueError, StopIteration) as error:
                if self.founding and self.job is None:
                    self._note_failed_start(error)
            self._forget()
            return None

    def _note_failed_start(self, error: Exception) -> None:
        self._failed_starts += 1
        if self._failed_starts >= _STARTS_BEFORE_WARNING:
            self._looked = time.monotonic() + _FAILED_START_SECONDS
            cause = guard.describe(error).strip().splitlines()[-1]
            trouble = "the collector can't start on Ray's head node, so workers can't report"
            guard.warn_once("actor", f"{trouble}. Is rlmonitor installed there? {cause}")

    def _forget(self) -> None:
        self.job = self._actor = self._hello = None
