"""What is read from devices and hosts, under one set of names for every vendor.

Each quantity is exported as `rl_device_NAME{run,host,device,vendor}` or `rl_host_NAME{run,host}`. A counter's
name gets `_total`. What a device does not report is absent, never zero.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    title: str
    help: str
    counter: bool = False


DEVICE_QUANTITIES = {
    "up": Quantity("Reachable", "1 while the device answers, and 0 once it is lost."),
    "healthy": Quantity("Healthy", "1 while the vendor's tool calls the device healthy."),
    "utilization_ratio": Quantity("Utilisation", "Share of time in which the device computed."),
    "memory_used_bytes": Quantity("Memory used", "Device memory in use."),
    "memory_total_bytes": Quantity("Memory", "Device memory in all."),
    "power_watts": Quantity("Power", "Power drawn."),
    "power_limit_watts": Quantity("Power limit", "The power limit in force."),
    "temperature_celsius": Quantity("Temperature", "Temperature of the chip."),
    "clock_hertz": Quantity("Clock", "Clock of the compute units."),
    "memory_clock_hertz": Quantity("Memory clock", "Clock of the memory."),
    "throttled_thermal": Quantity("Thermal throttling", "1 while heat slows the device."),
    "throttled_power": Quantity("Power throttling", "1 while a power cap or brake slows the device."),
    "throttled_hardware": Quantity("Hardware slowdown", "1 while the hardware has cut the clock, for any reason."),
    "ecc_corrected": Quantity("Corrected ECC errors", "Memory errors that were corrected.", counter=True),
    "ecc_uncorrected": Quantity("Uncorrected ECC errors", "Memory errors that were not corrected.", counter=True),
    "xid_errors": Quantity("Xid errors", "Errors that the NVIDIA driver reported.", counter=True),
    "last_xid": Quantity("Last Xid", "The code of the latest Xid error."),
    "link_sent_bytes": Quantity("NVLink sent", "Data sent over NVLink.", counter=True),
    "link_received_bytes": Quantity("NVLink received", "Data received over NVLink.", counter=True),
    "link_errors": Quantity("NVLink errors", "Errors on the device's links.", counter=True),
}

HOST_QUANTITIES = {
    "cpu_utilization_ratio": Quantity("CPU", "Share of the host's CPU time that was busy."),
    "memory_used_bytes": Quantity("Memory used", "Memory in use, within the cgroup if it has a limit."),
    "memory_total_bytes": Quantity("Memory", "The host's memory, or the cgroup's limit if that is lower."),
    "disk_used_bytes": Quantity("Disk used", "Space used on the disk of the working directory."),
    "disk_total_bytes": Quantity("Disk", "Size of the disk of the working directory."),
    "disk_read_bytes": Quantity("Disk read", "Data read from all disks.", counter=True),
    "disk_written_bytes": Quantity("Disk written", "Data written to all disks.", counter=True),
    "network_sent_bytes": Quantity("Network sent", "Data sent, other than on loopback.", counter=True),
    "network_received_bytes": Quantity("Network received", "Data received, other than on loopback.", counter=True),
}
