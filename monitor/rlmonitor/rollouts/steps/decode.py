"""Fills in text and token strings from token ids."""

from dataclasses import replace
from functools import cached_property

import msgspec

from rlmonitor.pipeline.registry import register_step
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.steps.options import ConfiguredStep
from rlmonitor.rollouts.tokenizer import Tokenizer
from rlmonitor.schema.rollouts import Rollout


@register_step("decode")
class Decode(ConfiguredStep):
    tokenizer: str | None = None  # for batches that bring none

    @cached_property
    def _loaded(self) -> Tokenizer | None:
        return None if self.tokenizer is None else Tokenizer.load(self.tokenizer)

    def __call__(self, batch: RolloutBatch) -> RolloutBatch:
        tokenizer = batch.tokenizer or self._loaded
        return replace(batch, rollouts=[decode_rollout(rollout, tokenizer) for rollout in batch.rollouts])


def decode_rollout(given: Rollout, tokenizer: Tokenizer | None) -> Rollout:
    """Text that the rollout already has is kept."""
    rollout = msgspec.structs.replace(given, prompt_ids=None)
    if tokenizer and given.prompt_ids is not None and not given.prompt:
        rollout.prompt = tokenizer.text(given.prompt_ids.tolist())
    if tokenizer and given.token_ids is not None:
        ids = given.token_ids.tolist()
        rollout.response = given.response or tokenizer.text(ids)
        if given.tokens is None:
            rollout.tokens = tokenizer.pieces(ids)
    rollout.response = rollout.response or "".join(given.tokens or ())
    return rollout
