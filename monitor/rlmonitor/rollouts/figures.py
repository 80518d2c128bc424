"""Figures of a step that come from a column of all its rollouts. One whose input is missing is left out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]  # NaN where a rollout lacks the figure


class Figure(NamedTuple):
    key: str
    value: float
    weight: int = 0  # of a mean: how many values it covers


def prefix_of(validation: bool) -> str:
    return "val-rollouts/" if validation else "rollouts/"


def known(column: Column | None) -> Column:
    return np.empty(0) if column is None else column[np.isfinite(column)]


def mean(key: str, column: Column | None) -> Iterator[Figure]:
    if len(values := known(column)):
        yield Figure(key, values.mean(), len(values))


def spread(key: str, column: Column) -> Iterator[Figure]:
    if len(values := known(column)) > 1:
        yield Figure(key, values.std(ddof=1) if np.ptp(values) else 0.0)  # rounding must not hide a constant


def whole_step(reward: Column, length: Column, group: NDArray[np.intp], success: float | None) -> Iterator[Figure]:
    """Those that can't be had from the figures of a step's parts. `group` numbers the groups from 0."""
    yield from _distribution("reward", reward)
    yield from spread("reward/std", reward)
    if 0 < len(scored := known(reward)) < len(reward):
        yield Figure("reward/missing", 1 - len(scored) / len(reward))
    yield from _groups(scored, group[np.isfinite(reward)], success)
    yield from _distribution("length", length)
    if len(lengths := known(length)):
        yield Figure("length/max", lengths.max())


def _distribution(name: str, column: Column) -> Iterator[Figure]:
    yield from mean(f"{name}/mean", column)
    if len(values := known(column)):
        yield from map(Figure, (f"{name}/p10", f"{name}/p50", f"{name}/p90"), np.quantile(values, (0.1, 0.5, 0.9)))


def _groups(rewards: Column, number: NDArray[np.intp], success: float | None) -> Iterator[Figure]:
    """Shares of the groups that have two rewards or more."""
    compared = np.bincount(number) > 1
    if not compared.any():
        return
    lowest, highest = np.full(len(compared), np.inf), np.full(len(compared), -np.inf)
    np.minimum.at(lowest, number, rewards)
    np.maximum.at(highest, number, rewards)
    # Summing the same components in float32 can leave a rounding error between equal rewards.
    constant = np.isclose(lowest[compared], highest[compared], rtol=1e-6, atol=1e-12)
    right = highest[compared] >= (max(1.0, rewards.max()) / 2 if success is None else success)
    yield Figure("groups/zero_variance", constant.mean())
    yield Figure("groups/all_wrong", (constant & ~right).mean())
    yield Figure("groups/all_right", (constant & right).mean())
