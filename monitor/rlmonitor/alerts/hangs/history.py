"""How long an attempt's phases and steps usually take."""

import time
from collections import deque
from collections.abc import Sequence

from rlmonitor.schema import limits
from rlmonitor.schema.records import DRIVER, Phase

_RECENT_ROUNDS = 256
_RECENT_NS = 6 * 3600 * 10**9
_WARM_UP_ROUNDS = 5
_TRACKS = 200_000
_DISUSED_NS = 3600 * 10**9
_SWEEP_NS = 60 * 10**9
TRACK_LENGTH = 20
STEP_GAP = ""  # stands among the phase names for the time between two steps


def sounds_like_waiting(phase_name: str) -> bool:
    """The fastest lane spends longest in such a phase."""
    return any(word in phase_name.lower() for word in ("wait", "barrier", "reduce", "gather", "idle"))


class Slowest:
    """The slowest recent duration. Phases that run side by side count as one round.

    A duration is recent for 256 rounds or 6 hours, whichever is longer, so that a slow step with a checkpoint is
    remembered until the next. The first round, which warms up, is forgotten after five more.
    """

    __slots__ = ("first", "peaks", "round", "round_end_ns")

    def __init__(self) -> None:
        self.round = self.round_end_ns = 0
        self.first = 0.0
        self.peaks: deque[tuple[float, int, int]] = deque()  # seconds, round and time, with the seconds falling

    def add(self, start_ns: int, end_ns: int) -> None:
        seconds, peaks = (end_ns - start_ns) * 1e-9, self.peaks
        if start_ns >= self.round_end_ns:
            self.round, self.round_end_ns = self.round + 1, end_ns
        if self.round == 1:
            self.first = max(self.first, seconds)
            return
        while peaks and peaks[-1][0] <= seconds:
            peaks.pop()
        if not peaks or peaks[-1][1] != self.round or len(peaks) < _RECENT_ROUNDS:
            peaks.append((seconds, self.round, end_ns))
        while self.round - peaks[0][1] > _RECENT_ROUNDS and end_ns - peaks[0][2] > _RECENT_NS:
            peaks.popleft()

    def seconds(self) -> float:
        return max(self.peaks[0][0] if self.peaks else 0.0, self.first if self.round <= 1 + _WARM_UP_ROUNDS else 0.0)


class Track:
    """One phase on one lane."""

    __slots__ = ("durations_ns", "round", "slowest", "starts_ns")

    def __init__(self, slowest: Slowest) -> None:
        self.slowest = slowest
        self.round = slowest.round  # in which the lane last ran it
        self.starts_ns: deque[int] = deque(maxlen=TRACK_LENGTH)
        self.durations_ns: deque[int] = deque(maxlen=TRACK_LENGTH)

    def is_disused(self, now_ns: int) -> bool:
        """Other lanes have long gone on without this one, as they do after a short-lived worker."""
        left_behind = self.slowest.round - self.round > _RECENT_ROUNDS
        return not self.starts_ns or (left_behind and now_ns - self.starts_ns[-1] > _DISUSED_NS)


class History:
    def __init__(self, remembered: dict[str, float]) -> None:
        """`remembered` is what `summary` gave before a restart of the server."""
        self.tracks: dict[tuple[str, str], Track] = {}  # by lane and name
        self.child_ends_ns: dict[tuple[int, int], int] = {}  # by sender and parent phase
        self.last_end_ns = self.others_end_ns = 0  # of any phase, and of any that is not the driver's
        self._slowest: dict[str, Slowest] = {}
        self._last_step: tuple[int, int] | None = None
        self._swept_ns = 0
        for name, seconds in remembered.items():
            slowest = self._slowest[name] = Slowest()
            slowest.round = 2 + _WARM_UP_ROUNDS
            slowest.peaks.append((seconds, slowest.round, time.time_ns()))

    def usual(self, name: str) -> float | None:
        slowest = self._slowest.get(name)
        return slowest.seconds() if slowest and slowest.round else None

    def summary(self) -> dict[str, float]:
        return {name: slowest.seconds() for name, slowest in self._slowest.items() if slowest.round}

    def add_phases(self, sender: int, phases: Sequence[Phase]) -> None:
        tracks, child_ends = self.tracks, self.child_ends_ns
        for phase in phases:
            start_ns, end_ns = phase.start_ns, phase.end_ns or 0
            if phase.parent:
                child_ends[sender, phase.parent] = end_ns
            track = tracks.get((phase.lane, phase.name)) or self._new_track(phase)
            if track is not None and phase.error is None:  # a phase that failed says nothing of how long it needs
                track.starts_ns.append(start_ns)
                track.durations_ns.append(end_ns - start_ns)
                track.slowest.add(start_ns, end_ns)
                track.round = track.slowest.round
        if phases:
            self.last_end_ns = max(self.last_end_ns, phases[-1].end_ns or 0)
            others = (phase.end_ns or 0 for phase in reversed(phases) if phase.lane != DRIVER)
            self.others_end_ns = max(self.others_end_ns, next(others, 0))
        if self.last_end_ns - self._swept_ns > _SWEEP_NS:
            self._swept_ns = self.last_end_ns
            self.tracks = {key: track for key, track in tracks.items() if not track.is_disused(self.last_end_ns)}

    def add_steps(self, steps: Sequence[int], times_ns: Sequence[int]) -> None:
        gaps = self._slowest.setdefault(STEP_GAP, Slowest())
        for step, time_ns in zip(steps, times_ns, strict=True):
            last = self._last_step
            if time_ns and (last is None or step != last[0]):
                self._last_step = step, time_ns
                if last is not None and time_ns > last[1]:
                    gaps.add(last[1], time_ns)

    def _new_track(self, phase: Phase) -> Track | None:
        if phase.name not in self._slowest and len(self._slowest) > limits.PHASE_NAMES:
            return None
        if len(self.tracks) >= _TRACKS:
            self.tracks.clear()
        track = self.tracks[phase.lane, phase.name] = Track(self._slowest.setdefault(phase.name, Slowest()))
        return track
