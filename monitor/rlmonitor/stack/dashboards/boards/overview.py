"""Is this run healthy, and where does its time go?"""

from rlmonitor.schema.records import DRIVER
from rlmonitor.schema.signals import FAMILIES, SIGNALS
from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUN, latest
from rlmonitor.stack.dashboards.model import Bars, Board, Chart, Figure, Section, in_lines
from rlmonitor.stack.rules.model import RUNNING


def _latest(name: str, more: str = "") -> str:
    return latest(f"rl_{name}{{{RUN}{more}}}")


def _signal_figure(name: str) -> Figure:
    signal = SIGNALS[name]
    return Figure(signal.title, signal.help, shared.UNITS[signal.unit], {"": _latest(name)})


_DRIVER = _latest("role_phase_seconds_total", f', role="{DRIVER}"')
_OTHERS = _latest("role_phase_seconds_total", f', role!="{DRIVER}"')
_EACH_RANK = f"{_OTHERS} / on (run) group_left () max by (run) (max_over_time(rl_processes{{{RUN}}}[$__range]) > 0)"
_WALL = f"max by (run) ({_latest('last_contact_timestamp_seconds')} - {_latest('start_timestamp_seconds')} > 0)"
_STEPS_LEFT = f"clamp_min(rl_planned_steps{{{RUN}}} - rl_step{{{RUN}}}, 0)"
_PACE = f"(deriv(rl_step{{{RUN}}}[1h]) > 0)"

_FIGURES = [
    Figure(
        "Health",
        "The run's state, or its worst alert. Unknown means that Prometheus can't reach the monitor.",
        "none",
        {"": shared.health(RUN)},
        states=shared.HEALTH,
        empty="Unknown",
        links=[shared.RUN_PAGE],
    ),
    Figure("Step", "The highest step logged.", "none", {"": _latest("step")}),
    Figure("Progress", "Share of the planned steps that are done.", "percentunit", {"": shared.progress(RUN)}),
    Figure(
        "Time left",
        "At the pace of the last hour, validation and checkpoints included.",
        "s",
        {"": f"{_STEPS_LEFT} / {_PACE} and on (run) {RUNNING}"},
    ),
    Figure("Since last step", "Compare it with the step time.", "s", {"": shared.since_last_step(RUN)}),
    _signal_figure("step_seconds"),
    _signal_figure("reward"),
    Figure(
        "Devices busy",
        "Mean utilisation of the run's devices over the last 15 minutes.",
        "percentunit",
        {"": f"avg_over_time(avg({shared.run_devices('utilization_ratio')})[15m:5s])"},
    ),
]

_TIME = Bars(
    "Where the time goes",
    "The driver's ten longest phases, as shares of the time since the attempt began. A phase includes those inside "
    "it. A job with no driver shows the mean of its processes.",
    "percentunit",
    {"{{phase}}": f"sort_desc(topk(10, ({_DRIVER} or on (run) {_EACH_RANK}) / on (run) group_left () {_WALL}))"},
    empty="No phase has ended",
    links=[shared.TIMELINE_PAGE],
)

_WORKERS = [
    Bars(
        "Where the workers' time goes",
        "The ten longest phases of ranks, replicas and agents since the attempt began, added up over lanes and "
        "requests. A phase includes those inside it.",
        "s",
        {"{{role}}: {{phase}}": f"sort_desc(topk(10, {_OTHERS}))"},
        empty="No phase has ended",
        links=[shared.TIMELINE_PAGE],
    ),
    Chart(
        "Tokens generated",
        "Over all the run's inference engines. In verl, set `actor_rollout_ref.rollout.disable_log_stats=False`.",
        shared.UNITS["tokens/s"],
        {"tokens": f"sum({shared.rate(f'rl_engine:generation_tokens_total{{{RUN}}}')})"},
    ),
    shared.dropped_records(RUN),
]

_LEARNING = ("entropy", "kl", "grad_norm", "response_length", "zero_variance_groups")

BOARD = Board(
    name="overview",
    title="Run overview",
    description="Is this run healthy, and where does its time go?",
    variables=[shared.ONE_RUN],
    links=[shared.RUN_PAGE, shared.TIMELINE_PAGE],
    alerts_of=RUN,
    sections=[
        Section(
            "",
            [
                _FIGURES,
                [shared.signal_chart("reward"), _TIME, shared.firing_alerts(RUN, ["alert", "severity"])],
                [shared.signal_chart("step_seconds"), shared.device_utilization(), shared.open_phases()],
            ],
        ),
        Section(
            "Learning", in_lines([shared.family_chart(FAMILIES["validation"]), *map(shared.signal_chart, _LEARNING)])
        ),
        Section("Workers", [_WORKERS]),
    ],
)
