"""What a run's page shows, but for the points of its charts."""

from collections.abc import Sequence

from msgspec import Struct

from rlmonitor.schema.alerts import Alert
from rlmonitor.schema.runs import Attempt, RunSummary
from rlmonitor.schema.signals import FAMILIES, SIGNALS, family_of, pick_keys
from rlmonitor.views.health import Health, judge

# In order, these come first. The other signals follow them.
_LEADING = ("reward", "validation", "entropy", "kl", "grad_norm", "response_length", "truncation", "step_seconds")
_FAMILY_LINES = 10


class Line(Struct):
    key: str
    label: str


class Panel(Struct, kw_only=True):
    name: str  # of a signal or a family
    title: str
    help: str
    unit: str = ""
    lines: list[Line]


class Restart(Struct):
    attempt: int
    step: int | None
    time_ns: int


class Overview(Struct, kw_only=True):
    summary: RunSummary
    health: Health
    alerts: list[Alert]
    panels: list[Panel]
    keys: list[str]
    restarts: list[Restart]
    timed: bool  # its steps have wall times


def overview(summary: RunSummary, attempts: Sequence[Attempt], keys: list[str], alerts: list[Alert]) -> Overview:
    return Overview(
        summary=summary,
        health=judge(summary, attempts[-1].attempt, alerts),
        alerts=alerts,
        panels=signal_panels(keys, summary.reward_key),
        keys=keys,
        restarts=[Restart(each.attempt, each.first_step, each.started_ns) for each in attempts[1:]],
        timed=all(each.first_step_ns for each in attempts if each.first_step is not None),
    )


def signal_panels(keys: Sequence[str], reward_key: str | None) -> list[Panel]:
    picked = pick_keys(keys, reward_key)
    panels = [
        Panel(name=name, title=signal.title, help=signal.help, unit=signal.unit, lines=[Line(key, key)])
        for name, signal in SIGNALS.items()
        if (key := picked.get(name)) is not None
    ]
    members: dict[str, list[Line]] = {}
    for key in keys:
        if found := family_of(key):
            members.setdefault(found[0], []).append(Line(key, found[1] or key))
    for name, found_lines in members.items():
        family, lines = FAMILIES[name], _without_copies(found_lines)
        title = family.title + (f", first {_FAMILY_LINES} of {len(lines)}" if len(lines) > _FAMILY_LINES else "")
        panels.append(Panel(name=name, title=title, help=family.help, lines=lines[:_FAMILY_LINES]))
    return sorted(panels, key=lambda panel: _LEADING.index(panel.name) if panel.name in _LEADING else len(_LEADING))


def _without_copies(lines: list[Line]) -> list[Line]:
    """Leaves out what was derived from rollouts, where the trainer logs the same itself."""
    logged = {line.label for line in lines if not line.key.startswith("rollouts/")}
    return [line for line in lines if not (line.key.startswith("rollouts/") and line.label in logged)]
