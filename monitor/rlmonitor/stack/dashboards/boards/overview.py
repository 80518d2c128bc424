"""Is this run healthy, and where does its time go?"""

from rlmonitor.schema.records import DRIVER
from rlmonitor.schema.signals import FAMILIES, SIGNALS
from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUN, latest
from rlmonitor.stack.dashboards.model import Bars, Board, Chart, Figure, Section, in_lines
from rlmonitor.stack.rules.model import RUNNING


def _last(name: str) -> Figure:
    signal = SIGNALS[name]
    return Figure(signal.title, signal.help, shared.UNITS[signal.unit], {"": latest(f"rl_{name}{{{RUN}}}")})


def _spent(roles: str) -> str:
    return latest(f'rl_role_phase_seconds_total{{{RUN}, {roles}, phase!="step"}}')


def _shares(spent: str) -> str:
    return f"sort_desc(({spent}) / on (role) group_left (sum by (role) ({spent}) > 0))"


_DRIVER, _OTHERS = _spent(f'role="{DRIVER}"'), _spent(f'role!="{DRIVER}"')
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
    Figure("Step", "The highest step logged.", "none", {"": latest(f"rl_step{{{RUN}}}")}),
    Figure("Progress", "Share of the planned steps that are done.", "percentunit", {"": shared.progress(RUN)}),
    Figure(
        "Time left",
        "At the pace of the last hour, validation and checkpoints included.",
        "s",
        {"": f"{_STEPS_LEFT} / {_PACE} and on (run) {RUNNING}"},
    ),
    Figure("Since last step", "Compare it with the step time.", "s", {"": shared.since_last_step(RUN)}),
    _last("step_seconds"),
    _last("reward"),
    Figure(
        "Devices busy",
        "Mean utilisation of the run's devices over the last 15 minutes.",
        "percentunit",
        {"": f"avg_over_time(avg({shared.run_devices('utilization_ratio')})[15m:5s])"},
    ),
]

_TIME = Bars(
    "Where the time goes",
    "Each phase's share of the driver's time in phases, since the attempt began, leaving out the enclosing `step`. "
    "A job with no driver shows its ranks.",
    "percentunit",
    {"{{phase}}": _shares(f"{_DRIVER} or on (run) {_OTHERS}")},
    empty="No phase has ended",
    links=[shared.TIMELINE_PAGE],
)

_WORKERS = [
    Bars(
        "Where the workers' time goes",
        "Each phase's share of the time that one kind of lane has spent in phases, since the attempt began.",
        "percentunit",
        {"{{role}}: {{phase}}": _shares(_OTHERS)},
        empty="No phase has ended",
        links=[shared.TIMELINE_PAGE],
    ),
    Chart(
        "Tokens generated",
        "Over all the run's inference engines. In verl, set `actor_rollout_ref.rollout.disable_log_stats=False`.",
        "suffix: tokens/s",
        {"tokens": f"sum({shared.rate(f'rl_engine:generation_tokens_total{{{RUN}}}')})"},
    ),
    Chart(
        "Records dropped",
        "What the run sent and the monitor did not keep, since the attempt began.",
        "short",
        {"{{reason}}": f"rl_dropped_records_total{{{RUN}}}"},
        empty="None",
    ),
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
