"""Builds runs out of columns, and judges them."""

import numpy as np

from rlmonitor.alerts.health import TrainingHealth
from rlmonitor.settings.health import HealthSettings
from rlmonitor.settings.load import override


def configured(**settings):
    return TrainingHealth(override(HealthSettings(), settings, "the test"))


def curve(*corners, noise=0.0, seed=0):
    """Straight lines between (step, value) corners. Steps count from 1."""
    steps, values = zip(*corners, strict=True)
    line = np.interp(np.arange(1, steps[-1] + 1), steps, values)
    return line + np.random.default_rng(seed).normal(0, noise, len(line))


def judge(columns, *, seconds=0, **settings):
    """The alerts of a run. None in a column is a step without that key."""
    health = configured(**settings)
    for step, values in enumerate(zip(*columns.values(), strict=True), 1):
        row = {key: float(value) for key, value in zip(columns, values, strict=True) if value is not None}
        health.observe(step, {key: row[key] for key in row if health.wants(key)}, int(step * seconds * 1e9))
    return health.alerts


def names(alerts):
    return [alert.name for alert in alerts]
