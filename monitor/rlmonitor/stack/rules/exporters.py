"""Gives the series of DCGM, NPU and node exporters the names of our own samplers', so that one panel shows either."""

from rlmonitor.stack.rules.model import AlertRule, Recording, Rule, first_of, lines

_JOBS = 'job=~"dcgm|npu|node"'
_WITH_HOST = "* on (job, instance) group_left (host) rl_exporter:host"
_MIB = 1 << 20


def _host_from(series: str, label: str, pattern: str = "(.+)") -> str:
    return f'label_replace(group by (job, instance, {label}) ({series}), "host", "$1", "{label}", "{pattern}")'


def _hosts() -> Recording:
    """A target's `host` label, or else the name that it reports, or else its address."""
    sources = [
        f'up{{{_JOBS}, host!=""}}',
        *(_host_from(f'DCGM_FI_DEV_GPU_TEMP{{job="dcgm", {label}!=""}}', label) for label in ("hostname", "Hostname")),
        _host_from('node_uname_info{job="node"}', "nodename"),
        f'label_replace(up{{{_JOBS}}}, "host", "$1", "instance", "(.+?)(?::[0-9]+)?")',
    ]
    chosen = "\n  or on (job, instance) ".join(sources)
    return Recording(
        "rl_exporter:host", f"topk by (job, instance) (1, group by (job, instance, host) (\n  {chosen}\n))"
    )


def _where_unsampled(name: str, *expressions: str) -> Recording:
    return Recording(name, lines("(", first_of(*expressions), f') unless on (host) {name}{{run!=""}}'))


def _device(quantity: str, nvidia: str = "", ascend: str = "") -> Recording:
    return _where_unsampled(
        f"rl_device_{quantity}",
        *(
            f'label_replace(max by (host, device) (label_replace(({expression}) {_WITH_HOST}, "device", "$1", '
            f'"{index}", "(.*)")), "vendor", "{vendor}", "", "")'
            for vendor, index, expression in (("nvidia", "gpu", nvidia), ("ascend", "id", ascend))
            if expression
        ),
    )


def _host(quantity: str, expression: str, combine: str = "max") -> Recording:
    return _where_unsampled(f"rl_host_{quantity}", f"{combine} by (host) (({expression}) {_WITH_HOST})")


def _throttled(*bits: int) -> str:
    reasons = "(DCGM_FI_DEV_CLOCKS_EVENT_REASONS or DCGM_FI_DEV_CLOCK_THROTTLE_REASONS)"
    return " + ".join(f"floor({reasons} / {bit}) % 2" for bit in bits) + " > bool 0"


def _npu_memory(which: str) -> str:
    """A card without HBM reports none, or a size of zero."""
    hbm, ddr = (
        f"(npu_chip_info_{kind}{which}_memory and npu_chip_info_{kind}total_memory > 0)" for kind in ("hbm_", "")
    )
    return f"({hbm} or {ddr}) * {_MIB}"


_FRAME_BUFFER = "DCGM_FI_DEV_FB_USED + DCGM_FI_DEV_FB_FREE"
_ROOT_DISK = 'node_filesystem_size_bytes{mountpoint="/"}'
_WHOLE_DISKS = '{device!~"dm-.*|md.*"}'

RULES: list[Rule] = [
    _hosts(),
    _device("healthy", ascend="npu_chip_info_health_status >= 0"),
    _device("utilization_ratio", "DCGM_FI_DEV_GPU_UTIL / 100", "(npu_chip_info_utilization >= 0) / 100"),
    _device("memory_used_bytes", f"DCGM_FI_DEV_FB_USED * {_MIB}", _npu_memory("used")),
    _device(
        "memory_total_bytes",
        f"({_FRAME_BUFFER} + DCGM_FI_DEV_FB_RESERVED or {_FRAME_BUFFER}) * {_MIB}",
        _npu_memory("total"),
    ),
    _device("power_watts", "DCGM_FI_DEV_POWER_USAGE", "npu_chip_info_power >= 0"),
    _device("temperature_celsius", "DCGM_FI_DEV_GPU_TEMP", "npu_chip_info_temperature"),
    _device("clock_hertz", "DCGM_FI_DEV_SM_CLOCK * 1e6", "npu_chip_info_aicore_current_freq * 1e6"),
    _device("memory_clock_hertz", "DCGM_FI_DEV_MEM_CLOCK * 1e6"),
    _device("throttled_thermal", _throttled(0x20, 0x40)),
    _device("throttled_power", _throttled(0x4, 0x80)),
    _device("throttled_hardware", _throttled(0x8)),
    _device("ecc_corrected_total", "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", "npu_chip_info_hbm_ecc_single_bit_error_cnt"),
    _device("ecc_uncorrected_total", "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", "npu_chip_info_hbm_ecc_double_bit_error_cnt"),
    _device("last_xid", "DCGM_FI_DEV_XID_ERRORS > 0"),
    # Only exporters have these four.
    _device("matrix_active_ratio", "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "npu_chip_info_cube_utilization / 100"),
    _device("memory_active_ratio", "DCGM_FI_PROF_DRAM_ACTIVE", "npu_chip_info_hbm_bandwidth_utilization / 100"),
    _device("sent_bytes_per_second", "DCGM_FI_PROF_PCIE_TX_BYTES", f"npu_chip_info_bandwidth_tx * {_MIB}"),
    _device("received_bytes_per_second", "DCGM_FI_PROF_PCIE_RX_BYTES", f"npu_chip_info_bandwidth_rx * {_MIB}"),
    _host("cpu_utilization_ratio", '1 - clamp_max(irate(node_cpu_seconds_total{mode="idle"}[5m]), 1)', "avg"),
    _host("memory_used_bytes", "node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes"),
    _host("memory_total_bytes", "node_memory_MemTotal_bytes"),
    _host("disk_used_bytes", f"{_ROOT_DISK} - node_filesystem_free_bytes"),
    _host("disk_total_bytes", _ROOT_DISK),
    _host("disk_read_bytes_total", f"node_disk_read_bytes_total{_WHOLE_DISKS}", "sum"),
    _host("disk_written_bytes_total", f"node_disk_written_bytes_total{_WHOLE_DISKS}", "sum"),
    # A container's interface comes and goes, and a sum that falls would read as a restart.
    *(
        _host(f"network_{ours}_bytes_total", f'node_network_{theirs}_bytes_total{{device!~"lo|veth.*|cali.*"}}', "sum")
        for ours, theirs in (("sent", "transmit"), ("received", "receive"))
    ),
    AlertRule(
        "exporter_down",
        "warning",
        f"up{{{_JOBS}}} == 0",
        "5m",
        "The {{ $labels.job }} exporter at {{ $labels.instance }} has not answered for 5 minutes.",
    ),
]
