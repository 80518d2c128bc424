"""Simulated reward curves of healthy runs, into which a real drop can be injected.

The ranges follow 26 healthy public runs of 46 to 1,540 rows. Anything slower than about 200 rows is extrapolation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Curve(NamedTuple):
    reward: Floats
    mean: Floats  # the true one


def simulate(rng: np.random.Generator, steps: int, keep: float | Floats = 1.0) -> dict[str, Curve]:
    """One run of each of five families. `keep` is the share of the learned gain that each step keeps."""
    draw = _Draw(rng, steps, keep)
    families = (draw.coin_flip, draw.heavy_tailed, draw.autocorrelated, draw.periodic, draw.saturating)
    curves = {family.__name__: family() for family in families}
    return {name: draw.rescale(curve) for name, curve in curves.items()}


class _Draw:
    """Where a family adds noise to a trend, one row's noise has a standard deviation of 1."""

    def __init__(self, rng: np.random.Generator, steps: int, keep: float | Floats) -> None:
        self.rng = rng
        self.steps = steps
        self.keep = keep

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def learned(self) -> Floats:
        # Real runs make most of their gain within 5 to 1,000 steps.
        return (1 - np.exp(-np.arange(self.steps) / self.log_uniform(10, 2000))) * self.keep

    def trend(self) -> Floats:
        # Real gains are -0.3 to 25 times the noise, and a fifth of runs are flat.
        return self.learned() * (0.0 if self.rng.random() < 0.2 else self.log_uniform(1, 25))

    def coin_flip(self) -> Curve:
        """From 8 samples of one prompt up to large batches. Samples of a prompt share its difficulty."""
        rng = self.rng
        start = rng.uniform(0.05, 0.65)
        chance = start + self.learned() * (0.0 if rng.random() < 0.2 else rng.uniform(0.1, 0.9 - start))
        flips = rng.choice([8, 8, 16, 32, 64, 256])
        concentration = 1 / (self.log_uniform(0.01, 0.7) * 8 / flips) - 1
        batch_chance = rng.beta(chance * concentration, (1 - chance) * concentration)
        return Curve(rng.binomial(flips, batch_chance) / flips, chance)

    def heavy_tailed(self) -> Curve:
        """Real excess kurtosis reaches 3.9 and skew -1.8. These are heavier."""
        rng = self.rng
        if rng.random() < 0.5:
            freedom = rng.uniform(3, 6)
            noise = rng.standard_t(freedom, self.steps) * np.sqrt(1 - 2 / freedom)
        else:
            shape = rng.uniform(1, 4)
            noise = (shape - rng.gamma(shape, size=self.steps)) / np.sqrt(shape)
        mean = self.trend()
        return Curve(mean + noise, mean)

    def autocorrelated(self) -> Curve:
        """The correlation of successive residuals is below 0.15 in most real runs."""
        memory = self.rng.uniform(0.1, 0.6)
        noise, fresh = self.rng.standard_normal(self.steps).tolist(), float(np.sqrt(1 - memory**2))
        for step in range(1, self.steps):
            noise[step] = memory * noise[step - 1] + fresh * noise[step]
        mean = self.trend()
        return Curve(mean + noise, mean)

    def periodic(self) -> Curve:
        """In real runs a cycle holds up to 35% of the variance."""
        rng = self.rng
        period, share = int(self.log_uniform(10, 500)), rng.uniform(0.05, 0.35)
        phase = (np.arange(self.steps) + rng.integers(period)) % period
        cycle = [
            np.sqrt(2) * np.sin(2 * np.pi * phase / period),  # sorted data
            np.sqrt(12) * (phase / period - 0.5) * rng.choice([-1, 1]),  # a jump at each epoch
            rng.standard_normal(period)[phase],  # the same batches in the same order
        ][rng.integers(3)]
        mean = self.trend()
        return Curve(mean + np.sqrt(share) * cycle + np.sqrt(1 - share) * rng.standard_normal(self.steps), mean)

    def saturating(self) -> Curve:
        """Up to nearly 1, where the noise shrinks and becomes rare dips."""
        start, top = self.rng.uniform(0.15, 0.85), 1 - self.log_uniform(0.001, 0.06)
        chance = start + (top - start) * self.learned()
        flips = self.rng.choice([16, 32, 64, 256, 1024])
        return Curve(self.rng.binomial(flips, chance) / flips, chance)

    def rescale(self, curve: Curve) -> Curve:
        """Any scale and level: a third of the runs are negative throughout."""
        rng = self.rng
        scale = self.log_uniform(0.01, 100) if rng.random() < 0.5 else 1.0
        shift = rng.choice([0.0, -curve.reward.max() - rng.random(), rng.uniform(-3, 3)])
        return Curve((curve.reward + shift) * scale, (curve.mean + shift) * scale)
