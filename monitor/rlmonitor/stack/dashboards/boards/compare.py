"""Runs side by side, over the training step."""

from rlmonitor.schema.signals import FAMILIES, SIGNALS
from rlmonitor.stack.dashboards.boards import shared
from rlmonitor.stack.dashboards.boards.shared import RUNS
from rlmonitor.stack.dashboards.model import STORE, Board, Link, Section, StepChart, Variable, in_lines
from rlmonitor.stack.rules.model import SERVER


def _signal(name: str) -> StepChart:
    signal, queries = SIGNALS[name], {"{{run}}": f'step_signal{{{RUNS}, signal="{name}"}}'}
    return StepChart(signal.title, signal.help, shared.UNITS[signal.unit], queries, empty="Not logged")


def _keys(title: str, description: str, pattern: str, repeat: str = "") -> StepChart:
    queries = {"{{run}} {{key}}": f"step_scalar{{{RUNS}, key=~{shared.quoted(pattern)}}}"}
    return StepChart(title, description, "none", queries, empty="Not logged", repeat=repeat)


_FAMILIES = {name: _keys(family.title, family.help, family.pattern) for name, family in FAMILIES.items()}
_FIRST = ("reward", "entropy", "kl", "response_length", "step_seconds")
_REWARD, *_OTHERS = map(_signal, _FIRST)

BOARD = Board(
    name="compare",
    title="Runs compared",
    description="Any stored runs, over the training step. The time range does not apply.",
    variables=[
        Variable("run", "step_scalar", source=STORE, many=True),
        Variable("key", f"step_scalar{{{RUNS}}}", source=STORE, many=True),
    ],
    links=[Link("Comparison page", f"{SERVER}/compare?${{run:customqueryparam:run}}")],
    alerts_of=RUNS,
    refresh="1m",
    sections=[
        Section("", [[_REWARD, _FAMILIES.pop("validation")], _OTHERS]),
        Section("By name", [[_keys("$key", "Any key. Choose one or more under `key`, at the top.", "$key", "key")]]),
        Section("Components and data sources", in_lines(list(_FAMILIES.values())), collapsed=True),
        *(
            Section(
                title,
                in_lines(
                    [_signal(name) for name, each in SIGNALS.items() if each.group == group and name not in _FIRST]
                ),
                collapsed=True,
            )
            for group, title in shared.GROUP_TITLES.items()
        ),
    ],
)
