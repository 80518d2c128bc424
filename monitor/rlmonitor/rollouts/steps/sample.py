"""Chooses the rows that are worth their tokens, and copies them. It alone runs on the training thread."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rlmonitor.pipeline.registry import register_step
from rlmonitor.rollouts.batch import Columns, RolloutBatch
from rlmonitor.rollouts.convert import fields_of, to_rollout
from rlmonitor.rollouts.steps.options import ConfiguredStep
from rlmonitor.rollouts.token_figures import PROBE_FIELDS, sampler_gap
from rlmonitor.schema.errors import BadInput
from rlmonitor.schema.rollouts import Reason, Rollout
from rlmonitor.settings.rollouts import AtLeastOne, Keep, RolloutSettings

PROBE_ROWS = 256
PROBE_TOKENS = 256 * 4096  # longer responses get fewer rows, for the same cost
_LIST_SLOWDOWN = 16  # Python lists are far slower to copy than arrays
GROUP_ROWS = 128  # of a larger group, a random part is kept
_DEFAULTS = RolloutSettings()


@register_step("sample")
class Sample(ConfiguredStep):
    keep: Keep = _DEFAULTS.keep
    groups: AtLeastOne = _DEFAULTS.groups
    tokens: AtLeastOne = 250_000  # no further group is copied once the sample has this many

    def set_seed(self, seed: int) -> None:
        self._seed = seed

    def __call__(self, batch: RolloutBatch) -> RolloutBatch:
        if batch.fetch is None or not len(batch.columns):
            return replace(batch, fetch=None)
        seed = getattr(self, "_seed", None)
        random = np.random.default_rng(None if seed is None else [seed, abs(batch.step), batch.validation])
        lengths = np.zeros(len(batch.columns)) if batch.columns.length is None else np.nan_to_num(batch.columns.length)

        rows = random.permutation(len(batch.columns))[:PROBE_ROWS]
        slowdown = _LIST_SLOWDOWN if batch.holds_lists else 1
        rows = rows[: max(1, np.count_nonzero(np.cumsum(lengths[rows]) <= PROBE_TOKENS // slowdown))]
        probe = _copy(batch, rows.tolist(), PROBE_FIELDS)

        chosen: dict[int, list[Reason]] = {}
        if self.keep == "all":
            chosen = {row: ["all"] for row in np.argsort(batch.columns.group_number, kind="stable").tolist()}
        elif self.keep == "sample":
            chosen = self._choose(batch.columns, lengths, probe, random)
        rollouts = _copy(batch, list(chosen), None)
        sizes = np.bincount(batch.columns.group_number)
        for rollout in rollouts:
            rollout.kept = (batch.sampled_from and rollout.kept) or chosen[rollout.index]
            rollout.group_size = int(sizes[batch.columns.group_number[rollout.index]])
        return replace(batch, fetch=None, probe=probe, rollouts=rollouts)

    def _choose(
        self, columns: Columns, lengths: NDArray[np.float64], probe: list[Rollout], random: np.random.Generator
    ) -> dict[int, list[Reason]]:
        """Rows, most wanted first. The reasons take turns at coming first, since later groups may not fit."""
        rankings = [(reason, self._top(scores, random)) for reason, scores in _scores(columns, probe, random)]
        random.shuffle(rankings)
        reasons: dict[int, list[Reason]] = {}
        for place in range(self.groups):
            for reason, groups in rankings:
                if place < len(groups):
                    reasons.setdefault(groups[place], []).append(reason)
        chosen: dict[int, list[Reason]] = {}
        room = float(self.tokens)
        for group, why in reasons.items():
            rows = np.flatnonzero(columns.group_number == group)
            if len(rows) > GROUP_ROWS:
                rows = np.sort(random.choice(rows, GROUP_ROWS, replace=False))
            chosen |= {row: list(why) for row in rows.tolist()}
            room -= lengths[rows].sum()
            if room <= 0:
                break
        return chosen

    def _top(self, scores: NDArray[np.float64], random: np.random.Generator) -> list[int]:
        groups = random.permutation(np.flatnonzero(np.isfinite(scores)))  # breaks ties at random
        return list(groups[np.argsort(-scores[groups], kind="stable")[: self.groups]].tolist())


def _scores(
    columns: Columns, probe: list[Rollout], random: np.random.Generator
) -> Iterator[tuple[Reason, NDArray[np.float64]]]:
    """Each group's claim to be kept for each reason; NaN where it has none."""
    number = columns.group_number
    count = int(number.max()) + 1

    def largest(groups: NDArray[np.intp], values: NDArray[np.float64]) -> NDArray[np.float64]:
        result = np.full(count, np.nan)
        np.fmax.at(result, groups, values)
        return result

    scored = np.isfinite(columns.reward)
    with np.errstate(invalid="ignore"):
        mean = np.bincount(number[scored], columns.reward[scored], count) / np.bincount(number[scored], None, count)
    yield "best", mean
    # Where most rollouts have a reward, one that has none is the worst.
    broken = largest(number, ~scored * 1.0) > 0 if scored.mean() > 0.5 else False
    yield "worst", np.where(broken, np.finfo(np.float64).max, -mean)
    if columns.length is not None:
        yield "longest", largest(number, columns.length)
    gaps = np.array([sampler_gap(rollout).mean for rollout in probe])
    yield "gap", largest(number[[rollout.index for rollout in probe]], gaps)
    yield "random", random.random(count)


def _copy(batch: RolloutBatch, rows: list[int], fields: Sequence[str] | None) -> list[Rollout]:
    assert batch.fetch
    rollouts = []
    for row, given in zip(rows, batch.fetch(rows, fields) if rows else [], strict=True):
        try:
            fetched = {name: value for name, value in fields_of(given).items() if value is not None}
            if fields and "token_ids" in fetched:
                fetched.pop("tokens", None)  # the ids say the same, and are far cheaper to copy
            known = {} if fields else batch.columns.row(row)
            rollouts.append(to_rollout(known | fetched | {"rewards": fetched.get("rewards") or known.get("rewards")}))
        except BadInput as error:
            raise type(error)(f"rollout {row}: {error}") from None
        rollouts[-1].index = row
    return rollouts
