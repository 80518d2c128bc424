"""Wall time that never jumps with the host's clock, and that follows the server's."""

import time

_TOLERANCE_NS = 1_000_000


class Clock:
    def __init__(self) -> None:
        self.origin_ns = time.time_ns() - time.monotonic_ns()  # the wall time at monotonic zero

    def now_ns(self) -> int:
        return self.origin_ns + time.monotonic_ns()

    def follow(self, reference_ns: int, asked_ns: int) -> None:
        """Moves as little as agrees with a better clock, read between monotonic `asked_ns` and now."""
        earliest = reference_ns - time.monotonic_ns() - _TOLERANCE_NS
        latest = reference_ns - asked_ns + _TOLERANCE_NS
        self.origin_ns = min(max(self.origin_ns, earliest), latest)
