"""A step's samples, as `log_rollouts` takes them."""

from collections.abc import Iterator

from rlmonitor.demo.policy import Samples
from rlmonitor.demo.task import VOCABULARY, WORDS
from rlmonitor.demo.trainer import GROUP_SIZE, Update
from rlmonitor.schema.rollouts import Rollout


def as_rollouts(samples: Samples, scores: list[dict[str, float]], update: Update, version: int) -> Iterator[Rollout]:
    for row, (answer, mask) in enumerate(zip(samples.answers(), samples.mask, strict=True)):
        word, ids, advantage = WORDS[samples.words[row]], samples.tokens[row, mask], float(update.advantages[row])
        yield Rollout(
            prompt=f"Spell {word} backwards.",
            response=answer,
            reward=sum(scores[row].values()),
            rewards=scores[row],
            advantage=advantage,
            group=row // GROUP_SIZE,
            task_id=word,
            model_version=version,
            finish_reason="length" if ids[-1] else "stop",
            info={"expected": word[::-1]},
            tokens=[VOCABULARY[token] for token in ids],
            token_ids=ids,
            rollout_logprobs=samples.log_probs[row, mask],
            old_logprobs=update.log_probs[row, mask],
            ref_logprobs=update.reference_log_probs[row, mask],
            advantages=[advantage] * len(ids),
        )
