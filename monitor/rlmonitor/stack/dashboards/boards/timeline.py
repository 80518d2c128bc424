"""What each lane did, to the millisecond."""

from rlmonitor.server.datasource.activities import ACTIVITIES
from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUN
from rlmonitor.stack.dashboards.model import STORE, Board, Chart, Lanes, Section, State, Variable

_LANES = f'{RUN}, lane=~"$lane"'
_NONE = "No phases in this time range"
_KIND = "{{role}}: {{phase}}"
_SPENT, _ENDED = (shared.rate(f"{name}{{{RUN}}}") for name in ("rl_role_phase_seconds_total", "rl_phases_total"))

_ACTIVITY = Lanes(
    "Lanes",
    "What each lane's innermost phase was doing, judged by its name. A blank is time outside any phase.",
    "none",
    {"{{lane}}": f"lane_activity{{{_LANES}}}[$__range]"},
    source=STORE,
    states={code: State(each.title, each.colour) for code, each in enumerate(ACTIVITIES, 1)},
    empty=_NONE,
    links=[shared.TIMELINE_PAGE],
)

_BY_NAME = Lanes(
    "Phases by name",
    "A strip for each phase of each lane. Its number is how many were open at once.",
    "none",
    {"{{lane}}: {{phase}}": f'phases_open{{{_LANES}, phase=~"$phase"}}[$__range]'},
    source=STORE,
    empty=_NONE,
    links=[shared.TIMELINE_PAGE],
)

_SAMPLED = [
    Chart("Phase time", "Mean duration of the phases that had just ended.", "s", {_KIND: f"{_SPENT} / ({_ENDED} > 0)"}),
    Chart("Phases open", "Over all lanes, at each scrape.", "none", {"{{phase}}": f"rl_open_phases{{{RUN}}}"}),
    Chart(
        "Phases that raised",
        "Those that ended with an exception, since the attempt began.",
        "none",
        {_KIND: f"rl_phase_errors_total{{{RUN}}} > 0"},
        empty="None",
    ),
    shared.open_phases(),
]

BOARD = Board(
    name="timeline",
    title="Timeline",
    description="What each rank, replica and worker did, to the millisecond.",
    variables=[
        Variable("run", "lane_activity", source=STORE),
        Variable("lane", f"lane_activity{{{RUN}}}", source=STORE, many=True, everything=True),
        Variable("phase", f"phases_open{{{RUN}}}", source=STORE, many=True, everything=True),
    ],
    links=[shared.RUN_PAGE, shared.TIMELINE_PAGE],
    alerts_of=RUN,
    span="30m",
    refresh="30s",
    sections=[
        Section("", [[_ACTIVITY], [shared.device_utilization()], [_BY_NAME]]),
        Section("As Prometheus sampled it", [_SAMPLED]),
    ],
)
