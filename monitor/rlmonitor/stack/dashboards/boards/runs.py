"""Every run at a glance."""

from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUNS, latest
from rlmonitor.stack.dashboards.model import Board, Chart, Column, Figure, Section, Table

_HEALTH = shared.health(RUNS)
_STATE = f'rl_run_state{{{RUNS}, state="running"}}'


def _count(title: str, description: str, series: str) -> Figure:
    return Figure(title, description, "none", {"": f"count({series}) or count(rlmonitor_store_bytes) * 0"})


def _by_run(expression: str) -> str:
    return f"max by (run) ({expression})"


_TABLE = Table(
    "Runs",
    "The runs of this time range, worst first. Click a name to open it.",
    "none",
    {
        "Health": _HEALTH,
        "Step": _by_run(latest(f"rl_step{{{RUNS}}}")),
        "Progress": _by_run(shared.progress(RUNS)),
        "Reward": _by_run(latest(f"rl_reward{{{RUNS}}}")),
        "Step time": _by_run(latest(f"rl_step_seconds{{{RUNS}}}")),
        "Since last step": _by_run(shared.since_last_step(RUNS)),
        "Attempts": _by_run(latest(f"rl_attempts{{{RUNS}}}")),
    },
    labels=["run"],
    columns={
        "run": Column(links=[shared.ROW_OVERVIEW, shared.ROW_RUN_PAGE]),
        "Health": Column(states=shared.HEALTH),
        "Progress": Column("percentunit"),
        "Step time": Column("s"),
        "Since last step": Column("s"),
    },
    sort_by="Health",
    empty="–",
    share=2,
)

BOARD = Board(
    name="runs",
    title="All runs",
    description="Which runs need attention?",
    variables=[shared.ALL_RUNS],
    links=[shared.HOME],
    alerts_of=RUNS,
    span="24h",
    refresh="30s",
    sections=[
        Section(
            "",
            [
                [
                    _count("Running", "Runs that are training now.", f"{_STATE} == 1"),
                    _count("Critical", "Runs with a critical alert firing.", f"{_HEALTH} == 5"),
                    _count("Warning", "Runs whose worst alert is a warning.", f"{_HEALTH} == 2"),
                    _count(
                        "Failed or lost",
                        "Runs of this time range that ended badly.",
                        latest(f'rl_run_state{{{RUNS}, state=~"failed|lost"}}') + " == 1",
                    ),
                ],
                [_TABLE, shared.firing_alerts(RUNS, ["run", "alert", "severity"])],
                [
                    shared.signal_chart("reward", RUNS),
                    Chart(
                        "Step",
                        "The highest step logged. A flat line is a run that stands still.",
                        "none",
                        {"{{run}}": f"rl_step{{{RUNS}}}"},
                        links=[shared.SERIES_RUN_PAGE],
                    ),
                    shared.signal_chart("step_seconds", RUNS),
                ],
            ],
        )
    ],
)
