"""When the server last heard from a job and from each of its processes. Times are the server's monotonic seconds."""

from dataclasses import dataclass, field

from rlmonitor.store.senders import SenderRecord

_CURRENT_SECONDS = 15
_REPLAY_SECONDS = 3


@dataclass
class Contact:
    since: float  # the server has been listening without a break since then
    heard: float | None = None  # of the last live upload
    caught_up: bool = False  # that upload had no backlog behind it
    replayed: float | None = None  # of the last upload from a spool or a log
    beats: dict[str, float] = field(default_factory=dict)  # by process
    closed: dict[str, float] = field(default_factory=dict)  # by job: when its held connection closed

    def silence(self, now: float) -> float:
        return now - max(self.since, self.heard or self.since)

    def silence_of(self, sender: SenderRecord, now: float) -> float:
        return now - max(self.since, self.beats.get(sender.process.id, self.since))

    def is_current(self, now: float) -> bool:
        """Whether what the server knows is the job's present state."""
        return self.caught_up and self.heard is not None and self.heard >= max(self.since, now - _CURRENT_SECONDS)

    def settled(self, now: float) -> bool:
        """Whether no old spool is being taken in, with more of it perhaps to come."""
        return self.replayed is None or now - self.replayed > _REPLAY_SECONDS

    def clock_of(self, sender: SenderRecord, now: float) -> int:
        """The time on a sender's own clock, so that ages don't depend on how well clocks agree."""
        return sender.beat_ns + int(self.silence_of(sender, now) * 1e9)
