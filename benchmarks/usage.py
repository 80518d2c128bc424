"""The CPU time and the memory of other processes."""

import statistics
from itertools import combinations

COLLECTOR_TITLE, GCS_TITLE = "ray::RlmonitorCollector", "gcs_server"


def cpu_seconds(process):
    """With that of its children that have ended."""
    return sum(process.cpu_times()[:4])


def own_megabytes(process):
    """Resident, less libraries and Ray's object store, whose pages come and go as the system likes."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def growth(samples):
    """Over the time of `samples`, at the median slope between any two (Theil and Sen), which ignores spikes."""
    slopes = [(later - size) / (then - when) for (when, size), (then, later) in combinations(samples, 2)]
    return statistics.median(slopes) * (samples[-1][0] - samples[0][0])
