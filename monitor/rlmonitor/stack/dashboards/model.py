"""What a dashboard asks for and says, with nothing of how Grafana draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

PROMETHEUS = "rlmonitor-prometheus"
STORE = "rlmonitor-store"


@dataclass(frozen=True)
class Link:
    title: str
    url: str


@dataclass(frozen=True)
class State:
    """How one value of a coded series is shown."""

    text: str
    colour: str


@dataclass(frozen=True)
class Panel:
    title: str
    description: str
    unit: str  # Grafana's name for it
    queries: Mapping[str, str]  # PromQL, by legend
    _: KW_ONLY
    source: str = PROMETHEUS
    empty: str = "Not reported"  # shown in place of data
    links: Sequence[Link] = ()
    share: int = 1  # of its line's width


@dataclass(frozen=True, kw_only=True)
class Chart(Panel):
    """Lines over time."""

    stacked: bool = False
    repeat: str = ""  # a variable: one panel for each of its values


@dataclass(frozen=True, kw_only=True)
class StepChart(Panel):
    """Lines over the training step."""

    source: str = STORE
    repeat: str = ""


@dataclass(frozen=True, kw_only=True)
class Figure(Panel):
    """One number, as it is now."""

    states: Mapping[int, State] = field(default_factory=dict)
    empty: str = "–"


@dataclass(frozen=True)
class Bars(Panel):
    """A bar for each series, as it is now."""


@dataclass(frozen=True, kw_only=True)
class Lanes(Panel):
    """A strip over time for each series. Zero is left blank."""

    states: Mapping[int, State] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    unit: str = "none"
    states: Mapping[int, State] = field(default_factory=dict)
    links: Sequence[Link] = ()


@dataclass(frozen=True, kw_only=True)
class Table(Panel):
    """A row for each value of `labels`, and a column for each query, headed by its legend. An empty one has none."""

    labels: Sequence[str]
    columns: Mapping[str, Column] = field(default_factory=dict)  # by heading
    sort_by: str  # a label rising, or a heading falling


@dataclass(frozen=True)
class Section:
    title: str  # empty at the top of a dashboard
    lines: Sequence[Sequence[Panel]]
    collapsed: bool = False


@dataclass(frozen=True)
class Variable:
    """A choice among the values of a label. Match it with `=~` if it allows `many`, and otherwise with `=`."""

    name: str
    selector: str
    _: KW_ONLY
    label: str = ""  # by default, the name
    source: str = PROMETHEUS
    many: bool = False
    everything: bool = False  # offers All, and starts there


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    title: str
    description: str
    variables: Sequence[Variable]
    sections: Sequence[Section]
    links: Sequence[Link]
    alerts_of: str  # matches the runs whose alerts are marked on its charts
    span: str = "3h"
    refresh: str = "10s"

    @property
    def uid(self) -> str:
        return f"rlmonitor-{self.name}"


def in_lines(panels: Sequence[Panel], most: int = 3) -> list[Sequence[Panel]]:
    """As few lines as hold them, evenly filled."""
    count = -(-len(panels) // most)
    cuts = [-(-len(panels) * line // count) for line in range(count + 1)]
    return [panels[cuts[line] : cuts[line + 1]] for line in range(count)]
