"""`count`, `gauge` and `observe`, under their own names."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.utils import floatToGoString

from rlmonitor.schema import records
from rlmonitor.schema.histogram import BUCKET_BOUNDS
from rlmonitor.server.exporter.names import label_names, spell
from rlmonitor.server.open_run import OpenRun

_BOUNDS = [*map(floatToGoString, BUCKET_BOUNDS), "+Inf"]
_CALLS = {"counter": "count", "gauge": "gauge", "histogram": "observe"}
_SUFFIXES = {"counter": ("", "_total"), "gauge": ("",), "histogram": ("", "_bucket", "_sum", "_count")}


def families(runs: Sequence[OpenRun], taken: Iterable[str]) -> list[Metric]:
    series: dict[tuple[str, records.MetricKind], list[tuple[str, records.Metric]]] = {}
    for run in runs:
        assert run.newest is not None
        for metric in list(run.newest[1].metrics.current.values()):
            series.setdefault((metric.name, metric.kind), []).append((run.name, metric))
    used = {name + suffix for name in taken for suffix in ("", "_total")}
    built = []
    # Of names that are spelled alike, one that needed no change keeps its own.
    for name, kind in sorted(series, key=lambda each: (spell(each[0]) != each[0], each)):
        family = Metric(_free_name(name, kind, used), f"From {_CALLS[kind]}({name!r}).", kind)
        seen = set()
        for run_name, metric in series[name, kind]:
            labels = {**label_names(metric.labels), "run": run_name}
            if (identity := frozenset(labels.items())) not in seen:  # a repeated line would fail Prometheus's checks
                seen.add(identity)
                _add_samples(family, labels, metric)
        built.append(family)
    return built


def _free_name(name: str, kind: records.MetricKind, used: set[str]) -> str:
    free = spell(name).removesuffix("_total") or "_" if kind == "counter" else spell(name)
    while any(free + suffix in used for suffix in _SUFFIXES[kind]):
        free += "_user"
    used.update(free + suffix for suffix in _SUFFIXES[kind])
    return free


def _add_samples(family: Metric, labels: dict[str, str], metric: records.Metric) -> None:
    if metric.kind != "histogram":
        family.add_sample(family.name + _SUFFIXES[metric.kind][-1], labels, metric.value)
        return
    counts = list(accumulate(metric.buckets.get(bucket, 0) for bucket in range(len(_BOUNDS))))
    for bound, count in zip(_BOUNDS, counts, strict=True):
        family.add_sample(f"{family.name}_bucket", {**labels, "le": bound}, count)
    family.add_sample(f"{family.name}_sum", labels, metric.value)
    family.add_sample(f"{family.name}_count", labels, counts[-1])
