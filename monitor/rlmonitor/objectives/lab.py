"""The reward lab: what GRPO and GDPO each make of one group's reward components."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from rlmonitor.objectives.advantages import Episodes, Floats, estimate
from rlmonitor.objectives.parameters import Parameters
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import MAX_TOKENS, Rollout

_GRPO = Parameters()
_GDPO_IN_GROUP = Parameters(per_component=True, std_epsilon=0)
_GDPO_WHITENED = Parameters(per_component=True, whiten="tokens")
_MOST_FINDINGS = 20
_SAME = 1e-6


class LabRow(Struct, kw_only=True):
    rewards: list[float | None]  # one for each component; None is left out of the sum, and of the comparison
    length: Annotated[int, Meta(ge=1, le=MAX_TOKENS)] = 1  # tokens, by which verl's whitening weighs the row


class LabTable(Struct, kw_only=True):
    components: Annotated[list[str], Meta(min_length=1, max_length=200)]
    weights: list[float]
    rows: Annotated[list[LabRow], Meta(min_length=1, max_length=256)]


class RowResult(Struct, kw_only=True):
    total: float
    grpo: float
    normalised: list[float | None]  # each component's z-score in the group
    gdpo: float  # per group: the weighted sum of those
    gdpo_whitened: float | None  # verl's form, as if this group were the whole batch
    difference: float  # `gdpo` minus `grpo`


class Finding(Struct, kw_only=True):
    """Two rollouts, counted from 0, that summing treats differently from GDPO, which prefers the first."""

    kind: Literal["tied", "reversed"]
    better: int
    worse: int
    text: str  # it counts rollouts from 1


class LabResult(Struct, kw_only=True):
    rows: list[RowResult]
    findings: list[Finding]  # the largest first
    notes: list[str]


EXAMPLE = LabTable(
    components=["correct", "format", "brief"],
    weights=[1, 1, 1],
    rows=[
        LabRow(rewards=[1, 1, 0], length=2),
        LabRow(rewards=[1, 0, 0], length=4),
        LabRow(rewards=[0, 0, 1], length=6),
        LabRow(rewards=[0, 0, 0], length=8),
    ],
)


def table_of(group: Sequence[Rollout], weights: Mapping[str, float] | None = None) -> LabTable:
    """A group with no components gets one column, its reward. With `weights`, only those components are taken."""
    scored = [each.rewards or {} for each in group]
    if not any(scored):
        scored = [{} if each.reward is None else {"reward": each.reward} for each in group]
    stored = list(dict.fromkeys(name for rewards in scored for name in rewards))
    names = [name for name in weights or () if name in stored] or stored
    if not names:
        raise BadInput("this group has no rewards")
    rows = [
        LabRow(rewards=[_finite(rewards.get(name)) for name in names], length=_written(rollout))
        for rollout, rewards in zip(group, scored, strict=True)
    ]
    return LabTable(components=names, weights=[(weights or {}).get(name, 1.0) for name in names], rows=rows)


def weights_behind(table: LabTable, rewards: Sequence[float | None]) -> list[float] | None:
    """Weights by which the components add up to `rewards`: the table's own, or else the only ones that do."""
    totals = np.array(rewards, np.float64)
    cells = np.nan_to_num(np.array([row.rewards for row in table.rows], np.float64))[np.isfinite(totals)]
    totals = totals[np.isfinite(totals)]
    candidates = [table.weights]
    if len(np.unique(cells[cells.any(axis=1)], axis=0)) > len(table.components):  # fewer rows fit anything
        fitted, _, rank, _ = np.linalg.lstsq(cells, totals, rcond=None)
        if rank == len(table.components):
            candidates.append([float(f"{weight:.5g}") for weight in fitted.round(7) + 0])
    return next((weights for weights in candidates if np.allclose(cells @ weights, totals, 1e-4, 1e-6)), None)


def _written(rollout: Rollout) -> int:
    whole_mask = rollout.action_mask is not None and not rollout.cut
    return max(1, int(np.count_nonzero(rollout.action_mask)) if whole_mask else rollout.length or rollout.token_count)


def compare(table: LabTable) -> LabResult:
    width = len(table.components)
    if not table.rows or len(table.weights) != width or any(len(row.rewards) != width for row in table.rows):
        raise BadInput(f"the table needs rows, with a weight and a cell for each of its {width} components")
    cells, weights = np.array([row.rewards for row in table.rows], dtype=np.float64), np.array(table.weights)
    if (np.abs(cells) > 1e100).any() or not (np.abs(weights) <= 1e50).all():
        raise BadInput("rewards and weights must be finite numbers")
    lengths = np.array([row.length for row in table.rows], dtype=np.intp)
    if lengths.max() * len(lengths) > 1 << 23:
        raise BadInput("the table's rollouts have too many tokens in all")
    totals = np.nansum(cells * weights, axis=1)

    def episodes(lengths: np.ndarray) -> Episodes:
        mask = np.arange(lengths.max()) < lengths[:, None]
        group = np.zeros(len(lengths), np.intp)
        return Episodes(scores=totals, group=group, lengths=lengths, mask=mask, components=cells, weights=weights)

    single = episodes(np.ones_like(lengths))
    grpo = estimate(single, _GRPO).final[:, 0]
    normalised = estimate(single, _GDPO_IN_GROUP).normalised
    assert normalised
    scores = normalised.result * (np.count_nonzero(~np.isnan(cells), axis=0) > 1)  # one value has no z-score
    gdpo = np.nansum(scores * weights, axis=1)
    whitened = estimate(episodes(lengths), _GDPO_WHITENED).final[:, 0]
    rows = [
        RowResult(
            total=float(totals[row]),
            grpo=float(grpo[row]),
            normalised=[_finite(each) for each in scores[row]],
            gdpo=float(gdpo[row]),
            gdpo_whitened=_finite(whitened[row]),
            difference=float(gdpo[row] - grpo[row]),
        )
        for row in range(len(cells))
    ]
    notes = ["verl whitens over every token of its batch. Here the batch is this group, weighted by its lengths."]
    if len(rows) == 1:
        notes.append("With nothing to compare it with, verl's GRPO takes a lone rollout's reward as its advantage.")
    return LabResult(rows=rows, findings=_findings(table, totals, gdpo, np.nan_to_num(scores * weights)), notes=notes)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _findings(table: LabTable, totals: Floats, gdpo: Floats, shares: Floats) -> list[Finding]:
    distinct = {tuple(row.rewards): index for index, row in reversed(list(enumerate(table.rows)))}.values()
    ranked = sorted(distinct, key=lambda row: -gdpo[row])
    pairs = [
        (better, worse)
        for better, worse in combinations(ranked, 2)
        if gdpo[better] - gdpo[worse] > _SAME and (totals[better] < totals[worse] or _tied(totals, better, worse))
    ]
    findings = []
    for better, worse in sorted(pairs, key=lambda pair: gdpo[pair[1]] - gdpo[pair[0]])[:_MOST_FINDINGS]:
        tied = _tied(totals, better, worse)
        summed = (
            f"Rollouts {better + 1} and {worse + 1} both sum to {totals[better]:g}, so GRPO can't tell them apart."
            if tied
            else f"Rollout {worse + 1} has a higher sum than rollout {better + 1}, so GRPO prefers it."
        )
        cause = table.components[int(np.argmax(shares[better] - shares[worse]))]
        text = f"{summed} GDPO prefers rollout {better + 1}, mostly because of the component “{cause}”."
        findings.append(Finding(kind="tied" if tied else "reversed", better=better, worse=worse, text=text))
    return findings


def _tied(totals: Floats, first: int, second: int) -> bool:
    return math.isclose(totals[first], totals[second], rel_tol=1e-9, abs_tol=1e-12)
