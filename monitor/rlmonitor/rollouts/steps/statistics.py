"""Derives a step's scalars. A figure whose input is missing is left out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from zlib import crc32

import numpy as np

from rlmonitor.pipeline.registry import register_step
from rlmonitor.rollouts.batch import Columns, RolloutBatch
from rlmonitor.rollouts.convert import label
from rlmonitor.rollouts.figures import Figure, known, mean, spread, whole_step
from rlmonitor.rollouts.steps.options import ConfiguredStep
from rlmonitor.rollouts.token_figures import repetition, sampler_gap
from rlmonitor.schema.rollouts import OUTCOME_FIELDS, Rollout

MOST_NAMES = 200  # of components, and of data sources: each makes keys, which are limited for a run


@register_step("statistics")
class Statistics(ConfiguredStep):
    success_reward: float | None = None  # by default, half of the batch's highest reward, and at least 0.5

    def __call__(self, batch: RolloutBatch) -> RolloutBatch:
        columns = batch.columns
        if batch.total > len(columns):
            return batch  # a sample of extremes says nothing true about its step
        lengths = np.full(len(columns), np.nan) if columns.length is None else columns.length
        figures = [
            *whole_step(columns.reward, lengths, columns.group_number, self.success_reward),
            *_named(columns),
            *mean("truncated", columns.truncated),
            *mean("turns/mean", columns.turns),
            *mean("staleness/mean", np.maximum(batch.step - 1 - known(columns.model_version), 0)),
            *_tokens(batch.probe, len(columns)),
        ]
        outcomes = np.empty(len(columns), OUTCOME_FIELDS)
        outcomes["reward"], outcomes["length"], outcomes["group"] = columns.reward, lengths, _group_hashes(columns)
        return replace(
            batch,
            scalars=batch.scalars | {batch.prefix + each.key: float(each.value) for each in figures},
            weights={batch.prefix + each.key: each.weight for each in figures if each.weight not in (0, len(columns))},
            outcomes=outcomes.tobytes(),
            success_reward=self.success_reward,
        )


def _named(columns: Columns) -> Iterator[Figure]:
    for name, column in list(columns.rewards.items())[:MOST_NAMES]:
        yield from mean(f"component/{label(name)}/mean", column)
    sources = np.array(columns.data_source or [], dtype=object)
    for source, _ in Counter(each for each in sources if each is not None).most_common(MOST_NAMES):
        rewards = columns.reward[sources == source]
        yield from mean(f"source/{label(source)}/reward_mean", rewards)
        yield from spread(f"source/{label(source)}/reward_std", rewards)


def _tokens(probe: list[Rollout], size: int) -> Iterator[Figure]:
    """The probe stands for all `size` rollouts."""
    if gaps := [gap for gap in map(sampler_gap, probe) if gap.tokens]:
        tokens = sum(gap.tokens for gap in gaps)
        yield Figure("sampler_gap", sum(gap.mean * gap.tokens for gap in gaps) / tokens, tokens * size // len(probe))
    for figure in mean("repetition", np.array([repetition(rollout) for rollout in probe], dtype=np.float64)):
        yield figure._replace(weight=figure.weight * size // len(probe))


def _group_hashes(columns: Columns) -> list[int]:
    """Two batches may number their groups alike, so a group is known by its name and its first prompt."""
    hashes: dict[object, int] = {None: 0}
    groups = columns.group or [None] * len(columns)
    for group, prompt in zip(groups, columns.prompt or [""] * len(columns), strict=True):
        if group not in hashes:
            hashes[group] = crc32(f"{group}\0{prompt}".encode(errors="replace")) or 1
    return [hashes[group] for group in groups]
