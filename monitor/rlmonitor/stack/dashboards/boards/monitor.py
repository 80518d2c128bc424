"""The monitor's own health."""

from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUNS, rate
from rlmonitor.stack.dashboards.model import Board, Chart, Figure, Lanes, Section, State, in_lines
from rlmonitor.stack.rules.model import RUNNING

_OURS = 'job=~"rlmonitor|prometheus|alertmanager"'
_ANSWERS = {1: State("Down", "red"), 2: State("Up", "green")}


def _up(title: str, job: str) -> Figure:
    return Figure(
        title, "Whether its last scrape succeeded.", "none", {"": f'min(up{{job="{job}"}}) + 1'}, states=_ANSWERS
    )


def _by_outcome(title: str, description: str, unit: str, name: str) -> Chart:
    return Chart(title, description, unit, {"{{outcome}}": f"sum by (outcome) ({rate(f'rlmonitor_{name}_total')})"})


_FIGURES = [
    _up("Server", "rlmonitor"),
    _up("Alertmanager", "alertmanager"),
    Figure("Disk free", "On the disk of the monitor's home.", "bytes", {"": "min(rlmonitor_disk_free_bytes)"}),
    Figure("Store", "Size of all the runs' files.", "bytes", {"": "sum(rlmonitor_store_bytes)"}),
    Figure(
        "Unsent", "Notifications that are yet to be delivered.", "none", {"": "sum(rlmonitor_notifications_pending)"}
    ),
]

_INTAKE = [
    _by_outcome("Uploads", "Requests from collectors, by what became of them.", "reqps", "ingest_requests"),
    Chart(
        "Upload time",
        "From an upload's arrival until it is stored.",
        "s",
        shared.quantiles("rlmonitor_ingest_seconds_bucket"),
    ),
    Chart(
        "Data received", "As sent by collectors.", "Bps", {"received": f"sum({rate('rlmonitor_ingest_bytes_total')})"}
    ),
    _by_outcome(
        "Batches", "A repeated batch was sent again after a failure, and is stored once.", "ops", "ingest_batches"
    ),
    shared.dropped_records(RUNS),
    Chart(
        "Age of the newest record",
        "For each running run. It grows while a job can't reach the server.",
        "s",
        {"{{run}}": f"time() - rl_last_contact_timestamp_seconds{{{RUNS}}} and on (run) {RUNNING}"},
        links=[shared.SERIES_RUN_PAGE],
    ),
]

_RESOURCES = [
    Chart("Runs", "All that are stored, by state.", "none", {"{{state}}": "rlmonitor_runs"}, stacked=True),
    Chart(
        "Disk",
        "The runs' files, and the room left beside them.",
        "bytes",
        {"store": "rlmonitor_store_bytes", "free": "rlmonitor_disk_free_bytes"},
    ),
    Chart("Notifications", "Since the server started.", "none", {"{{outcome}}": "rlmonitor_notifications_total"}),
    Chart("CPU", "100% is one core.", "percentunit", {"{{job}}": rate(f"process_cpu_seconds_total{{{_OURS}}}")}),
    Chart("Memory", "Resident memory.", "bytes", {"{{job}}": f"process_resident_memory_bytes{{{_OURS}}}"}),
    Chart(
        "Open files",
        "Share of each process's limit.",
        "percentunit",
        {"{{job}}": f"process_open_fds{{{_OURS}}} / process_max_fds"},
    ),
]

_TARGETS = Lanes(
    "Targets",
    "Whether each answered. An engine whose metrics are turned off may never answer, which raises no alert.",
    "none",
    {"{{job}} {{instance}}": f"up{{{shared.RUNS_OR_NONE}}} + 1"},
    states=_ANSWERS,
)

_PROMETHEUS = [
    Chart("Scrape time", "Of each job's slowest target.", "s", {"{{job}}": "max by (job) (scrape_duration_seconds)"}),
    Chart(
        "Samples in a scrape", "Over each job's targets.", "short", {"{{job}}": "sum by (job) (scrape_samples_scraped)"}
    ),
    Chart(
        "Rule failures",
        "Evaluations of rules that ended in an error. Prometheus's log names them.",
        "ops",
        {"failures": f"sum({rate('prometheus_rule_evaluation_failures_total')})"},
    ),
]

BOARD = Board(
    name="monitor",
    title="Monitor health",
    description="The server, Prometheus and Alertmanager themselves.",
    variables=[shared.ALL_RUNS],
    links=[shared.HOME],
    alerts_of=shared.RUNS_OR_NONE,
    refresh="30s",
    sections=[
        Section("", [_FIGURES, *in_lines(_INTAKE)]),
        Section("Resources", in_lines(_RESOURCES)),
        Section("Prometheus", [[_TARGETS], _PROMETHEUS]),
    ],
)
