"""What is read from devices and hosts, under one set of names for every vendor.

Each quantity is exported as `rl_device_NAME{run,host,device,vendor}` or `rl_host_NAME{run,host}`. A counter's
name gets `_total`. What a device does not report is absent, never zero.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rlmonitor.schema.limits import MIB, NAME_CHARS

Scope = Literal["device", "host"]
XIDS_IN_A_READING = 32
_STALE_INTERVALS = 8
_STALE_SECONDS = 30


@dataclass(frozen=True)
class Quantity:
    title: str
    help: str
    counter: bool = False
    resolution: float = 1  # the store rounds to this


DEVICE_QUANTITIES = {
    "up": Quantity("Reachable", "1 while the device answers, and 0 once it is lost."),
    "healthy": Quantity("Healthy", "1 while the vendor's tool calls the device healthy."),
    "utilization_ratio": Quantity("Utilisation", "Share of time in which the device computed.", resolution=0.001),
    "memory_used_bytes": Quantity("Memory used", "Device memory in use.", resolution=MIB),
    "memory_total_bytes": Quantity("Memory", "Device memory in all.", resolution=MIB),
    "power_watts": Quantity("Power", "Power drawn."),
    "power_limit_watts": Quantity("Power limit", "The power limit in force."),
    "temperature_celsius": Quantity("Temperature", "Temperature of the chip."),
    "clock_hertz": Quantity("Clock", "Clock of the compute units.", resolution=1e6),
    "memory_clock_hertz": Quantity("Memory clock", "Clock of the memory.", resolution=1e6),
    "throttled_thermal": Quantity("Thermal throttling", "1 while heat slows the device."),
    "throttled_power": Quantity("Power throttling", "1 while a power cap or brake slows the device."),
    "throttled_hardware": Quantity("Hardware slowdown", "1 while the hardware has cut the clock, for any reason."),
    "ecc_corrected": Quantity("Corrected ECC errors", "Memory errors that were corrected.", counter=True),
    "ecc_uncorrected": Quantity("Uncorrected ECC errors", "Memory errors that were not corrected.", counter=True),
    "xid_errors": Quantity("Xid errors", "Errors that the NVIDIA driver reported.", counter=True),
    "last_xid": Quantity("Last Xid", "The code of the latest Xid error."),
    "link_sent_bytes": Quantity("NVLink sent", "Data sent over NVLink.", counter=True, resolution=MIB),
    "link_received_bytes": Quantity("NVLink received", "Data received over NVLink.", counter=True, resolution=MIB),
    "link_errors": Quantity("NVLink errors", "Errors on the device's links.", counter=True),
}

HOST_QUANTITIES = {
    "cpu_utilization_ratio": Quantity("CPU", "Share of the host's CPU time that was busy.", resolution=0.001),
    "memory_used_bytes": Quantity("Memory used", "Memory in use, within the cgroup if it has a limit.", resolution=MIB),
    "memory_total_bytes": Quantity(
        "Memory", "The host's memory, or the cgroup's limit if that is lower.", resolution=MIB
    ),
    "disk_used_bytes": Quantity("Disk used", "Space used on the disk of the working directory.", resolution=MIB),
    "disk_total_bytes": Quantity("Disk", "Size of the disk of the working directory.", resolution=MIB),
    "disk_read_bytes": Quantity("Disk read", "Data read from all disks.", counter=True, resolution=1024),
    "disk_written_bytes": Quantity("Disk written", "Data written to all disks.", counter=True, resolution=1024),
    "network_sent_bytes": Quantity("Network sent", "Data sent, other than on loopback.", counter=True, resolution=1024),
    "network_received_bytes": Quantity(
        "Network received", "Data received, other than on loopback.", counter=True, resolution=1024
    ),
}

QUANTITIES: dict[Scope, dict[str, Quantity]] = {"device": DEVICE_QUANTITIES, "host": HOST_QUANTITIES}

_Label = Annotated[str, Meta(min_length=1, max_length=NAME_CHARS)]
Values = Annotated[dict[_Label, Annotated[float, Meta(ge=-1e18, le=1e18)]], Meta(max_length=64)]


class DeviceReading(Struct, array_like=True):
    device: _Label  # its index on the host
    vendor: _Label
    values: Values
    xids: Annotated[list[int], Meta(max_length=XIDS_IN_A_READING)] = []  # the codes seen since the last reading
    foreign: bool = False  # the job's environment hides it, so it is someone else's


class Reading(Struct, array_like=True):
    """One host at one time. Counters are running totals, so a reading that is lost or repeated changes no sum."""

    host: _Label
    time_ns: Annotated[int, Meta(ge=0, le=2**62)]
    interval: Annotated[float, Meta(gt=0, le=1e6)]  # seconds until the next is due
    values: Values = {}
    devices: Annotated[list[DeviceReading], Meta(max_length=256)] = []

    @property
    def stale_ns(self) -> int:
        """From then on it says nothing about the present."""
        return self.time_ns + int(max(_STALE_INTERVALS * self.interval, _STALE_SECONDS) * 1e9)
