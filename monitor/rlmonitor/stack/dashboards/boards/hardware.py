"""Devices and hosts, from our samplers or from exporters."""

from rlmonitor.schema.hardware import DEVICE_QUANTITIES, HOST_QUANTITIES, Quantity
from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUNS_OR_NONE
from rlmonitor.stack.dashboards.model import Board, Chart, Figure, Lanes, Section, State, Variable, in_lines

_CHOSEN = f'{RUNS_OR_NONE}, host=~"$host"'
_DEVICE, _HOST = "{{host}} {{device}}", "{{host}}"
_UNITS = {"ratio": "percentunit", "bytes": "bytes", "watts": "watt", "celsius": "celsius", "hertz": "hertz"}


def _device(name: str) -> str:
    return f"max by (host, device) (rl_device_{name}{{{_CHOSEN}}})"


def _host(name: str) -> str:
    return f"max by (host) (rl_host_{name}{{{_CHOSEN}}})"


def _chart(kind: str, name: str, quantity: Quantity) -> Chart:
    unit, series = _UNITS.get(name.rpartition("_")[2], "none"), f"rl_{kind}_{name}{'_total' * quantity.counter}"
    values = f"{series}{{{_CHOSEN}}}"
    if quantity.counter and unit == "bytes":
        unit, values = "Bps", shared.rate(values)
    legend, labels = (_DEVICE, "host, device") if kind == "device" else (_HOST, "host")
    return Chart(quantity.title, quantity.help, unit, {legend: f"max by ({labels}) ({values})"})


def _devices(names: str) -> list[Chart]:
    return [_chart("device", name, DEVICE_QUANTITIES[name]) for name in names.split()]


def _hosts(names: str) -> list[Chart]:
    return [_chart("host", name, HOST_QUANTITIES[name]) for name in names.split()]


def _from_exporter(title: str, description: str, unit: str, name: str) -> Chart:
    return Chart(title, description, unit, {_DEVICE: _device(name)}, empty="Needs a DCGM or NPU exporter")


_BUSY = _device("utilization_ratio")
_FULL = f"{_device('memory_used_bytes')} / ({_device('memory_total_bytes')} > 0)"
_HOST_FULL = f"{_host('memory_used_bytes')} / {_host('memory_total_bytes')}"
_DISK_FULL = f"{_host('disk_used_bytes')} / {_host('disk_total_bytes')}"
_CONDITIONS = [  # the first that holds is shown
    (State("lost", "dark-red"), f"{_device('up')} == 0"),
    (State("unhealthy", "red"), f"{_device('healthy')} == 0"),
    (State("slowed by heat", "orange"), f"{_device('throttled_thermal')} == 1"),
    (State("slowed by hardware", "purple"), f"{_device('throttled_hardware')} == 1"),
    (State("at its power cap", "yellow"), f"{_device('throttled_power')} == 1"),
    (State("fine", "green"), _device("temperature_celsius") + " or " + _device("up")),
]

_FIGURES = [
    Figure("Devices", "Those that report now.", "none", {"": f"count({_device('memory_used_bytes')})"}),
    Figure("Mean utilisation", "Over all devices.", "percentunit", {"": f"avg({_BUSY})"}),
    Figure("Fullest device", "Share of its memory in use.", "percentunit", {"": f"max({_FULL})"}),
    Figure("Hottest device", "Temperature of its chip.", "celsius", {"": f"max({_device('temperature_celsius')})"}),
    Figure("Total power", "Over all devices.", "watt", {"": f"sum({_device('power_watts')})"}),
    Figure("Fullest host", "Share of its memory in use.", "percentunit", {"": f"max({_HOST_FULL})"}),
]

_CONDITION = Lanes(
    "Condition",
    "Whether each device answers, is healthy and runs at full speed. Reaching the power cap is usual under load.",
    "none",
    {_DEVICE: " or ".join(f"(({test}) * 0 + {code})" for code, (_, test) in enumerate(_CONDITIONS, 1))},
    states={code: state for code, (state, _) in enumerate(_CONDITIONS, 1)},
)

BOARD = Board(
    name="hardware",
    title="Hardware",
    description="GPUs, NPUs and hosts. Hosts that only an exporter reports belong to no run, and are always offered.",
    variables=[
        shared.ALL_RUNS,
        Variable(
            "host",
            f'{{__name__=~"rl_host_memory_total_bytes|rl_device_memory_total_bytes|rl_exporter:host", {RUNS_OR_NONE}}}',
            many=True,
            everything=True,
        ),
    ],
    links=[shared.HOME],
    alerts_of=RUNS_OR_NONE,
    span="1h",
    sections=[
        Section(
            "",
            [
                _FIGURES,
                [
                    *_devices("utilization_ratio"),
                    Chart("Memory in use", "Share of each device's memory.", "percentunit", {_DEVICE: _FULL}),
                    *_devices("temperature_celsius"),
                ],
                [_CONDITION],
                *in_lines(_devices("memory_used_bytes power_watts power_limit_watts clock_hertz memory_clock_hertz")),
            ],
        ),
        Section(
            "Hosts",
            in_lines(
                [
                    *_hosts("cpu_utilization_ratio memory_used_bytes"),
                    Chart(
                        "Host memory in use", "At 100%, the kernel kills a process.", "percentunit", {_HOST: _HOST_FULL}
                    ),
                    Chart(
                        "Disk in use",
                        "The disk of the job's working directory; from a node exporter, the root disk.",
                        "percentunit",
                        {_HOST: _DISK_FULL},
                    ),
                    *_hosts("disk_read_bytes disk_written_bytes network_sent_bytes network_received_bytes"),
                ],
                most=4,
            ),
        ),
        Section(
            "Errors and links",
            in_lines(
                _devices(
                    "ecc_corrected ecc_uncorrected xid_errors last_xid link_sent_bytes link_received_bytes link_errors"
                ),
                most=4,
            ),
            collapsed=True,
        ),
        Section(
            "Only from exporters",
            [
                [
                    _from_exporter(
                        "Matrix units",
                        "Share of time that tensor or cube cores worked.",
                        "percentunit",
                        "matrix_active_ratio",
                    ),
                    _from_exporter("Memory bandwidth", "Share of it in use.", "percentunit", "memory_active_ratio"),
                    _from_exporter(
                        "Device sent",
                        "Over PCIe for a GPU, and its network port for an NPU.",
                        "Bps",
                        "sent_bytes_per_second",
                    ),
                    _from_exporter(
                        "Device received",
                        "Over PCIe for a GPU, and its network port for an NPU.",
                        "Bps",
                        "received_bytes_per_second",
                    ),
                ]
            ],
            collapsed=True,
        ),
    ],
)
