"""TransferQueue's part of the engines dashboard."""

from rlmonitor.stack.dashboards.boards.shared import RUN, quantiles, rate
from rlmonitor.stack.dashboards.model import Chart, Section, in_lines

_TASK = "{{partition_id}} {{task_name}}"
_UNIT = "{{storage_unit_id}}"
_OPERATION = "{{op_type}}"


def _series(name: str) -> str:
    return f"tq_{name}{{{RUN}}}"


def _chart(title: str, description: str, unit: str, queries: dict[str, str]) -> Chart:
    return Chart(title, description, unit, queries, empty="Not reported. Set TransferQueue's metrics.enabled")


def _gauge(title: str, description: str, unit: str, legend: str, name: str) -> Chart:
    return _chart(title, description, unit, {legend: _series(name)})


def _by_operation(title: str, description: str, unit: str, name: str) -> Chart:
    return _chart(title, description, unit, {_OPERATION: f"sum by (op_type) ({rate(_series(name))})"})


_FLOW = [
    _gauge("Samples held", "In each partition.", "none", "{{partition_id}}", "partition_samples_total"),
    _gauge(
        "Produced",
        "Share of a partition that is ready for a task.",
        "percentunit",
        _TASK,
        "partition_production_progress",
    ),
    _gauge(
        "Consumed",
        "Share of a partition that a task has taken.",
        "percentunit",
        _TASK,
        "partition_consumption_progress",
    ),
    _by_operation("Controller requests", "By operation.", "reqps", "controller_request_total"),
    _by_operation("Samples moved", "By operation.", "suffix: samples/s", "controller_request_samples_total"),
    _chart(
        "Controller latency",
        "Time to answer a request, over all operations.",
        "s",
        quantiles(_series("controller_request_duration_seconds_bucket")),
    ),
]

_STORAGE = [
    _gauge("Storage in use", "Share of each unit's capacity.", "percentunit", _UNIT, "storage_utilization_ratio"),
    _chart(
        "Keys stored",
        "Over all storage units.",
        "none",
        {
            "stored": f"sum({_series('storage_active_keys_total')})",
            "capacity": f"sum({_series('storage_capacity_total')})",
        },
    ),
    _by_operation("Storage requests", "By operation.", "reqps", "storage_request_ops"),
    _chart(
        "Storage latency",
        "Of the slowest unit, by operation.",
        "s",
        {
            f"{_OPERATION} {rank}": f"max by (op_type) ({_series(f'storage_request_latency_{rank}')})"
            for rank in ("p50", "p99")
        },
    ),
    _chart(
        "Queue memory",
        "Resident memory of the controller and of each storage unit.",
        "bytes",
        {"controller": _series("controller_memory_rss_bytes"), _UNIT: _series("storage_memory_rss_bytes")},
    ),
    _by_operation(
        "Controller errors", "Requests that failed, by operation.", "reqps", "controller_request_errors_total"
    ),
    _chart(
        "Partitions and indexes",
        "Indexes that only ever grow are samples that nobody clears.",
        "none",
        {
            "partitions": _series("partitions_total"),
            "indexes allocated": _series("global_index_allocated_total"),
            "indexes free": _series("global_index_reusable_total"),
        },
    ),
    _gauge("Controller uptime", "A fall is a restart.", "s", "uptime", "controller_uptime_seconds"),
]

SECTIONS = [
    Section("TransferQueue", in_lines(_FLOW), collapsed=True),
    Section("TransferQueue: storage and controller", in_lines(_STORAGE), collapsed=True),
]
