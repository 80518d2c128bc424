"""The host: CPU, memory, disks and network."""

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import psutil

from rlmonitor.hardware.cgroup import limited_memory
from rlmonitor.hardware.probe import Context, Found

# Their traffic stays on the host, or is counted again on a real interface.
_INNER_INTERFACES = ("lo", "veth", "cali", "docker", "br-", "cni", "flannel", "bond")


def probe_host(_: Context) -> Generator[Found, None, None]:
    earlier = None
    while True:
        values, times = _memory(), psutil.cpu_times()
        busy = sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "irq", "softirq", "steal"))
        total = busy + times.idle + getattr(times, "iowait", 0)
        if earlier is not None and total > earlier[1]:
            values["cpu_utilization_ratio"] = min(max((busy - earlier[0]) / (total - earlier[1]), 0), 1)
        earlier = busy, total
        for traffic in (_disk_traffic, _network_traffic):
            with suppress(OSError, ValueError, NotImplementedError):  # sandboxes leave out parts of /proc
                values |= traffic()
        yield Found(values)


def probe_disk_space(_: Context) -> Generator[Found, None, None]:
    """Apart from the rest, because a network file system can hang."""
    while True:
        usage = psutil.disk_usage(".")
        yield Found({"disk_used_bytes": usage.used, "disk_total_bytes": usage.total})


def _memory() -> dict[str, float]:
    memory = psutil.virtual_memory()
    used, total = limited_memory(memory.total) or (memory.total - memory.available, memory.total)
    return {"memory_used_bytes": used, "memory_total_bytes": total}


def _disk_traffic() -> dict[str, float]:
    # Partitions, RAID and mapped devices have no `device`, and would count the same bytes again.
    counters = psutil.disk_io_counters(perdisk=True, nowrap=False)
    disks = [disk for name, disk in counters.items() if Path("/sys/block", name, "device").exists()]
    read, written = sum(disk.read_bytes for disk in disks), sum(disk.write_bytes for disk in disks)
    return {"disk_read_bytes": read, "disk_written_bytes": written} if disks else {}


def _network_traffic() -> dict[str, float]:
    counters = psutil.net_io_counters(pernic=True, nowrap=False)
    cards = [card for name, card in counters.items() if not name.startswith(_INNER_INTERFACES)]
    sent, received = sum(card.bytes_sent for card in cards), sum(card.bytes_recv for card in cards)
    return {"network_sent_bytes": sent, "network_received_bytes": received} if counters else {}
