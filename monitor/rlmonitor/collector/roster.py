"""The senders of a job: how often each should flush, and who still owes a last flush."""

import time

from rlmonitor.collector.protocol import BASE_INTERVAL_SECONDS, Greeting

_CALLS_PER_SECOND = 200  # over all senders


class Roster:
    def __init__(self) -> None:
        self.last_call = False
        self._heard: dict[str, float] = {}
        self._answered: set[str] = set()

    def hear(self, greeting: Greeting) -> None:
        self.last_call |= greeting.ending_run
        self._heard[greeting.sender] = time.monotonic()
        if greeting.answers_last_call or greeting.ending_run:
            self._answered.add(greeting.sender)
        if greeting.leaving:
            del self._heard[greeting.sender]

    def interval(self, greeting: Greeting) -> float:
        """The leader has the step scalars, so it is never slowed."""
        return BASE_INTERVAL_SECONDS if greeting.leader else self._worker_interval()

    def awaited(self) -> int:
        self.forget_silent()
        return len(self._heard.keys() - self._answered)

    def forget_silent(self) -> None:
        cutoff = time.monotonic() - 2 * self._worker_interval() - 1
        self._heard = {sender: heard for sender, heard in self._heard.items() if heard > cutoff}

    def _worker_interval(self) -> float:
        return max(2 * BASE_INTERVAL_SECONDS, len(self._heard) / _CALLS_PER_SECOND)
