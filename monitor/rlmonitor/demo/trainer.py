"""GRPO's update, and the figures that it logs."""

from typing import NamedTuple

import numpy as np

from rlmonitor.demo import policy
from rlmonitor.demo.policy import Floats, Samples

GROUP_SIZE = 8


class Update(NamedTuple):
    figures: dict[str, float]  # under verl's keys
    advantages: Floats
    log_probs: Floats  # of each token, before the update
    reference_log_probs: Floats


class Trainer:
    def __init__(self, random: np.random.Generator) -> None:
        self.weights = policy.new_weights(random)
        self._reference = [each.copy() for each in self.weights]
        self._optimiser = policy.Adam(self.weights)

    def update(self, samples: Samples, rewards: Floats, rate: float) -> Update:
        """Consecutive rollouts form a group."""
        groups = rewards.reshape(-1, GROUP_SIZE)
        spread = groups.std(axis=1, ddof=1, keepdims=True)
        advantages = ((groups - groups.mean(axis=1, keepdims=True)) / (spread + 1e-6)).ravel()
        log_probs, reference = (
            policy.forward(each, samples.words, samples.tokens)[2] for each in (self.weights, self._reference)
        )
        gradients = policy.gradient(self.weights, samples, advantages)
        self._optimiser.update(self.weights, gradients, rate)
        probs, mask = np.exp(log_probs), samples.mask
        figures = {
            "critic/score/mean": float(rewards.mean()),
            "critic/score/min": float(rewards.min()),
            "critic/score/max": float(rewards.max()),
            "actor/entropy": float(-(probs * log_probs).sum(axis=-1)[mask].mean()),
            "actor/kl_loss": float((probs * (log_probs - reference)).sum(axis=-1)[mask].mean()),
            "actor/pg_loss": float(-(advantages[:, None] * mask).sum() / mask.sum()),
            "actor/grad_norm": float(np.sqrt(sum((each**2).sum() for each in gradients))),
            "actor/lr": rate,
            "response_length/mean": float(mask.sum(axis=1).mean()),
        }
        return Update(figures, advantages, policy.chosen(log_probs, samples), policy.chosen(reference, samples))
