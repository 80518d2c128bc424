"""What the readings of one attempt have shown of one device. It is stored, and outlasts a restart of the server."""

from msgspec import Struct

from rlmonitor.schema.hardware import DeviceReading, Reading

_BUSY = 0.05
_HOLDS_MEMORY = 0.1
# The codes that blame the hardware. Any other is an application's fault, or a notice.
FATAL_XIDS = {
    48: "an uncorrectable memory error",
    62: "a halted microcontroller",
    64: "a failure to retire bad memory",
    74: "an NVLink error",
    94: "an uncorrectable memory error, contained",
    95: "an uncorrectable memory error, not contained",
    119: "a timeout of the GPU's system processor",
    120: "an error of the GPU's system processor",
    140: "an unrecovered ECC error",
}
WORRYING_XIDS = {63: "bad memory that is due to be retired", 92: "a high rate of corrected memory errors"}


class Fault(Struct, array_like=True):
    time_ns: int
    fatal: bool
    text: str


class DeviceHistory(Struct, kw_only=True, omit_defaults=True):
    host: str
    device: str
    time_ns: int = 0  # of its newest reading
    stale_ns: int = 0
    foreign: bool = False
    was_busy: bool = False
    holds_memory: bool = False
    lost: bool = False
    healthy: bool | None = None
    uncorrected: float | None = None
    fault: Fault | None = None
    hot_ns: int = 0  # time spent throttled, less time spent not
    idle_since: tuple[int, int] | None = None  # the time and the step
    longest_pause_ns: int = 0

    @property
    def in_use(self) -> bool:
        """By this job, as far as can be told."""
        return self.was_busy and not self.foreign

    def add(self, reading: Reading, device: DeviceReading, step: int | None, hot_limit_ns: int) -> None:
        now_ns, values = reading.time_ns, device.values
        elapsed_ns = now_ns - self.time_ns if now_ns < self.stale_ns else 0  # nothing is known of a gap
        self.time_ns, self.stale_ns, self.foreign = now_ns, reading.stale_ns, device.foreign
        self.lost = not values.get("up", not self.lost)
        self.holds_memory = values.get("memory_used_bytes", 0) > _HOLDS_MEMORY * values.get("memory_total_bytes", 0)
        warming_ns = elapsed_ns if values.get("throttled_thermal") else -elapsed_ns
        self.hot_ns = min(max(self.hot_ns + warming_ns, 0), hot_limit_ns)
        self._note_faults(device)
        utilization = values.get("utilization_ratio")
        self.was_busy |= utilization is None and self.holds_memory  # under MIG there is no other sign
        if utilization is None or not elapsed_ns:
            self.idle_since = None
        if utilization is not None and utilization >= _BUSY:
            if self.idle_since is not None:
                self.longest_pause_ns = max(self.longest_pause_ns, now_ns - self.idle_since[0])
            self.was_busy, self.idle_since = True, None
        elif utilization is not None and step is not None and self.was_busy:
            self.idle_since = self.idle_since or (now_ns, step)

    def _note_faults(self, device: DeviceReading) -> None:
        """Only what changes during the run counts."""
        healthy, uncorrected = device.values.get("healthy"), device.values.get("ecc_uncorrected")
        if healthy is not None:
            if self.healthy and not healthy:
                self._note(False, "is no longer called healthy by its vendor's tool")
            self.healthy = bool(healthy)
        if uncorrected is not None:
            if self.uncorrected is not None and uncorrected > self.uncorrected:
                self._note(True, f"had uncorrected ECC errors ({uncorrected - self.uncorrected:.0f} new)")
            self.uncorrected = uncorrected
        for code in device.xids:
            if meaning := FATAL_XIDS.get(code) or WORRYING_XIDS.get(code):
                self._note(code in FATAL_XIDS, f"reported Xid {code}, {meaning}")

    def _note(self, fatal: bool, text: str) -> None:
        if fatal or self.fault is None or not self.fault.fatal:
            self.fault = Fault(self.time_ns, fatal, text)
