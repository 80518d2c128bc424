"""Derives a step's scalars. A figure whose input is missing is left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rlmonitor.pipeline.registry import register_step
from rlmonitor.rollouts.batch import Column, Columns, RolloutBatch
from rlmonitor.rollouts.convert import label
from rlmonitor.rollouts.steps.options import ConfiguredStep
from rlmonitor.rollouts.token_figures import repetition, sampler_gap
from rlmonitor.schema.rollouts import Rollout

MOST_NAMES = 200  # of components, and of data sources: each makes keys, which are limited for a run
_Figures = Iterator[tuple[str, float]]


@register_step("statistics")
class Statistics(ConfiguredStep):
    success_reward: float | None = None  # by default, half of the batch's highest reward, and at least 0.5

    def __call__(self, batch: RolloutBatch) -> RolloutBatch:
        columns = batch.columns
        if batch.total > len(columns):
            return batch  # a sample of extremes says nothing true about its step
        figures = [
            *_rewards(columns),
            *_sources(columns),
            *_groups(columns, self.success_reward),
            *_shapes(columns, batch.step),
            *_tokens(batch.probe),
        ]
        return replace(batch, scalars=batch.scalars | {batch.prefix + key: float(value) for key, value in figures})


def _known(column: Column | None) -> Column:
    return np.empty(0) if column is None else column[np.isfinite(column)]


def _mean(key: str, column: Column | None) -> _Figures:
    if len(values := _known(column)):
        yield key, values.mean()


def _spread(key: str, column: Column) -> _Figures:
    if len(values := _known(column)) > 1:
        yield key, values.std(ddof=1) if np.ptp(values) else 0.0  # rounding must not hide a constant


def _distribution(name: str, column: Column | None) -> _Figures:
    yield from _mean(f"{name}/mean", column)
    if len(values := _known(column)):
        yield from zip((f"{name}/p10", f"{name}/p50", f"{name}/p90"), np.quantile(values, (0.1, 0.5, 0.9)), strict=True)


def _rewards(columns: Columns) -> _Figures:
    yield from _distribution("reward", columns.reward)
    yield from _spread("reward/std", columns.reward)
    if 0 < len(known := _known(columns.reward)) < len(columns):
        yield "reward/missing", 1 - len(known) / len(columns)
    for name, column in list(columns.rewards.items())[:MOST_NAMES]:
        yield from _mean(f"component/{label(name)}/mean", column)


def _sources(columns: Columns) -> _Figures:
    sources = np.array(columns.data_source or [], dtype=object)
    for source, _ in Counter(each for each in sources if each is not None).most_common(MOST_NAMES):
        rewards = columns.reward[sources == source]
        yield from _mean(f"source/{label(source)}/reward_mean", rewards)
        yield from _spread(f"source/{label(source)}/reward_std", rewards)


def _groups(columns: Columns, success_reward: float | None) -> _Figures:
    """Shares of the groups that have two rewards or more."""
    scored = np.isfinite(columns.reward)
    number, rewards = columns.group_number[scored], columns.reward[scored]
    compared = np.bincount(number) > 1
    if not compared.any():
        return
    lowest, highest = np.full(len(compared), np.inf), np.full(len(compared), -np.inf)
    np.minimum.at(lowest, number, rewards)
    np.maximum.at(highest, number, rewards)
    # Summing the same components in float32 can leave a rounding error between equal rewards.
    constant = np.isclose(lowest[compared], highest[compared], rtol=1e-6, atol=1e-12)
    right = highest[compared] >= (max(1.0, rewards.max()) / 2 if success_reward is None else success_reward)
    yield "groups/zero_variance", constant.mean()
    yield "groups/all_wrong", (constant & ~right).mean()
    yield "groups/all_right", (constant & right).mean()


def _shapes(columns: Columns, step: int) -> _Figures:
    yield from _distribution("length", columns.length)
    if len(lengths := _known(columns.length)):
        yield "length/max", lengths.max()
    yield from _mean("truncated", columns.truncated)
    yield from _mean("turns/mean", columns.turns)
    yield from _mean("staleness/mean", np.maximum(step - 1 - _known(columns.model_version), 0))


def _tokens(probe: list[Rollout]) -> _Figures:
    if gaps := [gap for gap in map(sampler_gap, probe) if gap.tokens]:
        yield "sampler_gap", sum(gap.mean * gap.tokens for gap in gaps) / sum(gap.tokens for gap in gaps)
    yield from _mean("repetition", np.array([repetition(rollout) for rollout in probe], dtype=np.float64))
