"""The datasource's four metrics, over all stored runs."""

from collections.abc import Iterator
from contextlib import suppress

from rlmonitor.schema.errors import BadInput, NotFound
from rlmonitor.server.datasource.answer import Answer
from rlmonitor.server.datasource.lanes import Lanes
from rlmonitor.server.datasource.selectors import Selector
from rlmonitor.server.datasource.steps import Steps
from rlmonitor.server.monitor import Monitor
from rlmonitor.store.timeline import Window

_LABELS = {
    "step_scalar": ("key",),
    "step_signal": ("signal",),
    "lane_activity": ("lane",),
    "phases_open": ("lane", "phase"),
}


def query(monitor: Monitor, selector: Selector, window: Window) -> Answer:
    if not selector.among("__name__", _LABELS):
        raise BadInput(f"this datasource has only {', '.join(_LABELS)}. For others, use the Prometheus datasource")
    answer = Answer()
    for labels, source in _sources(monitor, selector, window):
        source.read(labels, answer)
    return answer


def label_sets(monitor: Monitor, selector: Selector, window: Window) -> Iterator[dict[str, str]]:
    for labels, source in _sources(monitor, selector, window):
        yield from (labels | own for own in source.label_sets())


def label_names(selector: Selector) -> set[str]:
    return {label for name in _metrics(selector) for label in ("__name__", "run", *_LABELS[name])}


def label_values(monitor: Monitor, selector: Selector, window: Window, label: str) -> set[str]:
    """Runs are listed without opening their files, so a listed run may have no such series."""
    if label == "__name__":
        return set(_metrics(selector))
    if label == "run":
        return set(_runs(monitor, selector)) if _metrics(selector) else set()
    return {labels[label] for labels in label_sets(monitor, selector, window) if label in labels}


def _metrics(selector: Selector) -> list[str]:
    """As in Prometheus, a label that a series lacks is matched as empty."""
    asked = {each.label for each in selector.matchers} - {"__name__", "run"}
    named = selector.among("__name__", _LABELS)
    return [name for name in named if all(selector.admits(label, "") for label in asked - set(_LABELS[name]))]


def _runs(monitor: Monitor, selector: Selector) -> list[str]:
    return selector.among("run", sorted(each.run for each in monitor.summaries() if not each.unreadable))


def _sources(monitor: Monitor, selector: Selector, window: Window) -> Iterator[tuple[dict[str, str], Steps | Lanes]]:
    for name in _metrics(selector):
        for run in _runs(monitor, selector):
            with suppress(NotFound), monitor.read(run) as database:  # it may have just been removed
                labels = {"__name__": name, "run": run}
                if "lane" in _LABELS[name]:
                    yield labels, Lanes(database, selector, window, by_phase="phase" in _LABELS[name])
                else:
                    yield labels, Steps(database, monitor.summary(run), selector, *_LABELS[name])
