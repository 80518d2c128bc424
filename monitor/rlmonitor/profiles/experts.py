"""The load on each expert of a mixture, from the `group_list` of each grouped matmul."""

import math
import re
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from rlmonitor.profiles.batch import Runner, nothing_found
from rlmonitor.profiles.discovery import discover
from rlmonitor.profiles.results import Encoding, Experts, Heatmap, HotExpert, Worker
from rlmonitor.profiles.sources import EVERYTHING, Selection, Source
from rlmonitor.profiles.spans import Ints, ints
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.wording import counted

HOTTEST = 10
CONVINCING_ODDS = 1e6
FLAG = "--group-list counts or --group-list totals"

Vector = tuple[int, ...]


def analyse_experts(
    path: Path,
    selection: Selection = EVERYTHING,
    runner: Runner | None = None,
    *,
    encoding: Encoding | None = None,
    layers: int | None = None,
) -> Experts:
    """With `layers`, the rows of successive micro-batches are added together."""
    found = discover(path)
    # Filters must not change how the numbers are read, so the whole dump is needed unless the encoding is given.
    sources = [s for s in found.sources if s.experts and (not encoding or selection.has(s.worker()))]
    read, skipped = (runner or Runner()).read(found, sources, _read)
    hidden = {found.name(source.path) for source in sources if not selection.has(source.worker())}
    skipped = [file for file in skipped if file.path not in hidden]
    chosen = sorted((pair for pair in read if selection.has(pair[0].worker())), key=lambda pair: _call_order(pair[0]))
    if not chosen:
        raise nothing_found(found, "group_list dumps", skipped, filtered=selection != EVERYTHING)

    ambiguous, notes = False, list[str]()
    if not encoding:
        encoding, ambiguous, notes = _tell_encoding(read)
    experts = 1 + max((int(values[:, 0].max()) for _, values in read if values.ndim == 2), default=0)
    calls: dict[tuple[str, int | None, int | None, int], list[Vector]] = defaultdict(list)
    for source, values in chosen:
        counts, worker = _counts(values, encoding, experts), source.worker()
        if min(counts) < 0:
            raise BadInput(f"{found.name(source.path)} has a value that decreases, so it does not hold running totals")
        calls[worker.role, worker.rank, worker.step, len(counts)].append(counts)
    heatmaps = [
        _heatmap(Worker(role=role, rank=rank, step=step), vectors, layers)
        for (role, rank, step, _), vectors in calls.items()
    ]
    heatmaps.sort(key=Worker.order)
    return Experts(encoding=encoding, ambiguous=ambiguous, heatmaps=heatmaps, skipped=skipped, notes=notes)


def _read(source: Source) -> Ints:
    assert source.experts
    return source.experts(source)


def _call_order(source: Source) -> tuple[Path, list[int]]:
    return source.path.parent, [int(number) for number in re.findall(r"\d+", source.path.name)]


def _tell_encoding(read: list[tuple[Source, Ints]]) -> tuple[Encoding, bool, list[str]]:
    by_role: dict[str, set[Vector]] = defaultdict(set)
    for source, values in read:
        if values.ndim == 1:
            by_role[source.worker().role].add(tuple(values.tolist()))
    odds = log_odds_of_totals(set().union(*by_role.values()))
    convincing = math.log(CONVINCING_ODDS)
    if odds == -math.inf or not by_role:
        rising = sorted(role for role, vectors in by_role.items() if log_odds_of_totals(vectors) > convincing)
        note = (
            "Some values decrease, so the dump is read as counts. But those of {0} never do: if it stored running "
            "totals, read it apart with --role {0} --group-list totals."
        )
        return "counts", bool(rising), [note.format(role) for role in rising]
    if odds > convincing:
        return "totals", False, [f"No value ever decreases, so these are running totals. {FLAG} overrides this."]
    encoding: Encoding = "totals" if odds > 0 else "counts"
    doubt = "no value decreases, but there are too few to tell counts from running totals"
    return encoding, True, [f"The dump is ambiguous: {doubt}. It is read as {encoding}; {FLAG} settles it."]


def log_odds_of_totals(vectors: set[Vector]) -> float:
    """How unlikely it is that counts, whose order is chance, would all be in rising order."""
    if any(list(vector) != sorted(vector) for vector in vectors):
        return -math.inf
    return sum(
        math.lgamma(len(vector) + 1) - sum(math.lgamma(ties + 1) for ties in Counter(vector).values())
        for vector in vectors
    )


def _counts(values: Ints, encoding: Encoding, experts_in_pairs: int) -> Vector:
    if values.ndim == 2:
        return tuple(ints(np.bincount(values[:, 0], values[:, 1], experts_in_pairs)).tolist())
    return tuple((np.diff(values, prepend=0) if encoding == "totals" else values).tolist())


def forward_layers(calls: list[Vector]) -> list[Vector]:
    """A layer's matmuls share one vector. Recomputation for the backward pass repeats the layers in reverse."""
    runs = [(vector, len(list(same))) for vector, same in groupby(calls)]
    layers, at = [], 0
    while at < len(runs):
        layers.append(runs[at][0])
        mirrored = 0
        if at and runs[at][1] > runs[at - 1][1]:  # the last layer, run forward and then again
            while mirrored < min(at, len(runs) - at - 1) and runs[at + mirrored + 1][0] == runs[at - mirrored - 1][0]:
                mirrored += 1
        at += 1 + mirrored
    return layers


def _heatmap(worker: Worker, calls: list[Vector], layers: int | None) -> Heatmap:
    tokens = ints(forward_layers(calls))
    if layers:
        if len(tokens) % layers:
            rows = counted(len(tokens), "row")
            raise BadInput(f"{worker.title()} has {rows}, which is not a multiple of --layers {layers}")
        tokens = tokens.reshape(-1, layers, tokens.shape[1]).sum(axis=0)
    mean = tokens.mean(axis=1, keepdims=True)
    load: NDArray[np.float64] = np.divide(tokens, mean, out=np.ones(tokens.shape), where=mean > 0)
    imbalance = load.max(axis=1)
    hottest = (divmod(int(cell), tokens.shape[1]) for cell in np.argsort(-load, axis=None, kind="stable")[:HOTTEST])
    return Heatmap(
        **msgspec.structs.asdict(worker),
        calls=len(calls),
        tokens=tokens.tolist(),
        imbalance=imbalance.round(4).tolist(),
        mean_imbalance=round(float(imbalance.mean()), 4),
        worst_imbalance=round(float(imbalance.max()), 4),
        variation=round(float(load.std(axis=1).mean()), 4),
        unused_share=round(float((tokens == 0).mean()), 4),
        hottest=[
            HotExpert(row, column, int(tokens[row, column]), round(float(load[row, column]), 4))
            for row, column in hottest
            if load[row, column] > 1
        ],
    )
