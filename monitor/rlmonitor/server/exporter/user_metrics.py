"""`count`, `gauge` and `observe`, under their own names."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from prometheus_client.utils import floatToGoString

from rlmonitor.schema import records
from rlmonitor.schema.histogram import BUCKET_BOUNDS
from rlmonitor.server.exporter.names import label_names, spell
from rlmonitor.server.exporter.text import Family, label_text
from rlmonitor.server.open_run import OpenRun

_BOUNDS = [*map(floatToGoString, BUCKET_BOUNDS), "+Inf"]
_CALLS = {"counter": "count", "gauge": "gauge", "histogram": "observe"}
_SUFFIXES = {"counter": ("", "_total"), "gauge": ("",), "histogram": ("", "_bucket", "_sum", "_count")}


def families(runs: Sequence[OpenRun], taken: Iterable[str]) -> list[Family]:
    series: dict[tuple[str, records.MetricKind], list[tuple[str, records.Metric]]] = {}
    for run in runs:
        assert run.newest is not None
        for metric in list(run.newest[1].metrics.current.values()):
            series.setdefault((metric.name, metric.kind), []).append((run.name, metric))
    used = {name + suffix for name in taken for suffix in ("", "_total")}
    built = []
    # Of names that are spelled alike, one that needed no change keeps its own.
    for name, kind in sorted(series, key=lambda each: (spell(each[0]) != each[0], each)):
        family = Family(kind, _free_name(name, kind, used), f"From {_CALLS[kind]}({name!r}).")
        seen = set()
        for run_name, metric in series[name, kind]:
            labels = {**label_names(metric.labels), "run": run_name}
            if (text := label_text(labels)) not in seen:  # a repeated line would fail Prometheus's checks
                seen.add(text)
                _add_lines(family, labels, text, metric)
        built.append(family)
    return built


def _free_name(name: str, kind: records.MetricKind, used: set[str]) -> str:
    free = spell(name).removesuffix("_total") or "_" if kind == "counter" else spell(name)
    while any(free + suffix in used for suffix in _SUFFIXES[kind]):
        free += "_user"
    used.update(free + suffix for suffix in _SUFFIXES[kind])
    return free


def _add_lines(family: Family, labels: dict[str, str], text: str, metric: records.Metric) -> None:
    if metric.kind != "histogram":
        family.add_line(text, metric.value)
        return
    counts = list(accumulate(metric.buckets.get(bucket, 0) for bucket in range(len(_BOUNDS))))
    before = label_text({name: value for name, value in labels.items() if name < "le"})
    head, tail = before and f"{before},", text.removeprefix(before).removeprefix(",")  # `run` comes after `le`
    for bound, count in zip(_BOUNDS, counts, strict=True):
        family.add_line(f'{head}le="{bound}",{tail}', count, "_bucket")
    family.add_line(text, metric.value, "_sum")
    family.add_line(text, counts[-1], "_count")
