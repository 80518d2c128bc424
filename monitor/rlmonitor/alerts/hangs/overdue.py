"""Finds the open phases that are past their deadline, and are not merely waiting for another."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from rlmonitor.alerts.hangs.contact import Contact
from rlmonitor.alerts.hangs.history import History, sounds_like_waiting
from rlmonitor.schema.records import DRIVER, Phase
from rlmonitor.schema.runs import Attempt
from rlmonitor.settings.alerts import StallSettings
from rlmonitor.store.senders import SenderRecord

PhaseKey = tuple[int, int]  # the sender's number and the phase's id
_SLACK_NS = 2 * 10**9
_CANDIDATES = 200


@dataclass(slots=True)
class OpenPhase:
    key: PhaseKey
    sender: SenderRecord
    phase: Phase
    clock_ns: int  # its sender's present time
    usual: float | None  # its slowest recent duration
    deadline: float
    idle: float  # seconds since it began, or since the last sign that it was moving
    innermost: bool
    spans_steps: bool  # it has never ended and steps were logged inside it: it is a loop, not a piece of work

    @property
    def age(self) -> float:
        return (self.clock_ns - self.phase.start_ns) * 1e-9

    @property
    def late(self) -> bool:
        return self.innermost and not self.spans_steps and self.idle > self.deadline


class Deadlines:
    def __init__(self, settings: StallSettings, history: History) -> None:
        self._settings, self._history = settings, history
        self._moved_ns: dict[PhaseKey, int] = {}
        self._waiting_for: dict[PhaseKey, PhaseKey] = {}
        self._lanes_in: Counter[str] = Counter()  # by the name of an open phase

    def survey(
        self, attempt: Attempt, senders: Sequence[SenderRecord], contact: Contact, now: float
    ) -> list[OpenPhase]:
        """Every open phase, oldest first."""
        child_ends, self._history.child_ends_ns = self._history.child_ends_ns, {}
        still_open = {(sender.number, phase.id) for sender in senders for phase in sender.open_phases}
        moved, surveyed = {}, []
        for sender in senders:
            clock_ns, parents = contact.clock_of(sender, now), {phase.parent for phase in sender.open_phases}
            for phase in sender.open_phases:
                key, usual = (sender.number, phase.id), self._history.usual(phase.name)
                moved[key] = max(self._moved_ns.get(key, phase.start_ns), child_ends.get(key, 0))
                if self._waiting_for.get(key, key) not in still_open:
                    moved[key] = clock_ns  # what it waited for has ended, so its own time starts now
                idle, innermost = (clock_ns - moved[key]) * 1e-9, phase.id not in parents
                spans_steps = usual is None and attempt.logged_ns > phase.start_ns + _SLACK_NS
                surveyed.append(
                    OpenPhase(key, sender, phase, clock_ns, usual, self._deadline(usual), idle, innermost, spans_steps)
                )
        self._moved_ns = moved
        return sorted(surveyed, key=lambda each: each.phase.start_ns)

    def overdue(self, surveyed: Sequence[OpenPhase]) -> list[OpenPhase]:
        """The likeliest cause first."""
        late, self._waiting_for = [each for each in surveyed if each.late], {}
        if not late:
            return []
        troubled = _with_outer_phases([each for each in late if self.is_critical(each)], surveyed)
        self._lanes_in = Counter(name for name, _ in {(each.phase.name, each.phase.lane) for each in surveyed})
        sound = [each for each in surveyed if each.key not in troubled and not each.spans_steps]
        starts = [each.phase.start_ns for each in sound]
        for each in late:
            if self.is_critical(each) and (awaited := self._awaited_by(each, sound, starts)) is not None:
                self._waiting_for[each.key] = awaited.key
        overdue = [each for each in late if each.key not in self._waiting_for and not self._oversees_progress(each)]
        return sorted(overdue, key=lambda each: (not self.is_critical(each), self.innocence(each)))

    def is_critical(self, late: OpenPhase) -> bool:
        return late.usual is not None or late.idle > self._settings.unknown_critical_seconds

    def innocence(self, suspect: OpenPhase) -> tuple[bool, bool, int]:
        """Lowest for the likeliest cause. When one rank hangs, the others pile up in a collective."""
        return suspect.phase.lane == DRIVER, sounds_like_waiting(suspect.phase.name), self._lanes_in[suspect.phase.name]

    def _deadline(self, usual: float | None) -> float:
        settings = self._settings
        return max(settings.min_seconds, settings.unknown_warning_seconds if usual is None else settings.factor * usual)

    def _awaited_by(self, late: OpenPhase, sound: Sequence[OpenPhase], starts: Sequence[int]) -> OpenPhase | None:
        """Other work, still within its own deadline, that was under way when `late` should have ended."""
        track = self._history.tracks.get((late.phase.lane, late.phase.name))
        # What was open all through this lane's last such phase did not hold that one up either.
        earliest = track.starts_ns[-1] if track and track.starts_ns else 0
        latest = self._moved_ns[late.key] + int((late.usual or late.deadline) * 1e9) + _SLACK_NS
        for other in islice(sound, bisect_left(starts, earliest), bisect_left(starts, earliest) + _CANDIDATES):
            if other.phase.start_ns > latest:
                break
            # The driver's familiar phases are the outer phases of everyone's work.
            is_outer = (
                other.phase.lane == DRIVER and other.usual is not None and other.phase.start_ns <= late.phase.start_ns
            )
            # Far over its usual time, though under the floor, and less suspect: it is the one that waits.
            is_held_up = other.innermost and other.idle > self._settings.factor * (other.usual or math.inf)
            if is_outer or (is_held_up and self.innocence(other) > self.innocence(late)):
                continue
            if other.phase.lane != late.phase.lane and other.phase.name != late.phase.name:
                return other
        return None

    def _oversees_progress(self, late: OpenPhase) -> bool:
        """The driver mostly waits for the others. While their phases keep ending, it gets a new phase's patience."""
        if late.phase.lane != DRIVER or late.age > max(late.deadline, self._settings.unknown_critical_seconds):
            return False
        return (late.clock_ns - self._history.others_end_ns) * 1e-9 < self._settings.min_seconds


def _with_outer_phases(phases: Sequence[OpenPhase], surveyed: Sequence[OpenPhase]) -> set[PhaseKey]:
    parents = {each.key: (each.key[0], each.phase.parent) for each in surveyed}
    found: set[PhaseKey] = set()
    for each in phases:
        key = each.key
        while key in parents and key not in found:
            found.add(key)
            key = parents[key]
    return found
