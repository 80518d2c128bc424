"""Captures the rollouts of GRPOTrainer and RLOOTrainer. Each process logs its own, and the server merges them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from transformers import TrainerCallback

from rlmonitor.client import session
from rlmonitor.client.rollouts import capture_batch
from rlmonitor.hooks.tensors import unpadded_rows
from rlmonitor.hooks.wrapping import around, on_result
from rlmonitor.rollouts.batch import Columns, RolloutBatch
from rlmonitor.rollouts.tokenizer import Tokenizer

_PER_TOKEN = {
    "token_ids": "completion_ids",
    "old_logprobs": "old_per_token_logps",
    "rollout_logprobs": "sampling_per_token_logps",
    "ref_logprobs": "ref_per_token_logps",
}
_INFO_CHARS = 2000  # a longer column of the data set, such as a test suite, would crowd out the rollouts


class _Scored(NamedTuple):
    inputs: Sequence[dict[str, Any]]
    prompts: Sequence[Any]
    completions: Sequence[Any]
    ids: Sequence[Sequence[int]]


def run_config(trainer: Any) -> dict[str, Any]:
    """The trainer's arguments, with the names that its `reward_weights` go by."""
    config = {field.name: getattr(trainer.args, field.name, None) for field in dataclasses.fields(trainer.args)}
    return config | ({"reward_func_names": trainer.reward_func_names} if hasattr(trainer, "reward_func_names") else {})


def capture_rollouts(trainer: Any) -> None:
    if hasattr(trainer, "_generate_and_score_completions") and hasattr(trainer, "_calculate_rewards"):
        capture = _Capture(trainer)
        trainer._calculate_rewards = on_result(capture.rewarded, around(capture.scoring, trainer._calculate_rewards))
        trainer._generate_and_score_completions = on_result(capture.generated, trainer._generate_and_score_completions)
        trainer.add_callback(capture)


class _Capture(TrainerCallback):  # type: ignore[misc]
    def __init__(self, trainer: Any) -> None:
        self._trainer, self._tokenizer = trainer, Tokenizer(trainer.processing_class)
        self._scored: _Scored | None = None
        self._rewards: Any = None  # of every process's rollouts, by function
        self._batches = 0
        self._sends: list[Callable[[], None]] = []

    def scoring(self, inputs: Any, prompts: Any, completions: Any, completion_ids_list: Any, *_: object) -> None:
        self._scored = _Scored(inputs, prompts, completions, completion_ids_list)

    def rewarded(self, rewards: Any) -> None:
        self._rewards = rewards

    def generated(self, output: dict[str, Any]) -> None:
        scored, self._scored = self._scored, None
        self._batches += 1
        if scored is not None and session.is_active():
            batch = self._read(scored, output)
            send = capture_batch(batch)
            send() if batch.validation else self._sends.append(send)

    def on_step_end(self, *_: object, **__: object) -> None:
        """Until now, the run has not reached the rollouts' step."""
        while self._sends:
            self._sends.pop(0)()

    def _read(self, scored: _Scored, output: dict[str, Any]) -> RolloutBatch:
        trainer, size, training = self._trainer, len(scored.ids), self._trainer.model.training
        first, lengths = trainer.accelerator.process_index * size, [len(ids) for ids in scored.ids]
        by_function = self._rewards[first : first + size].float().cpu().numpy()
        rewards = np.nansum(by_function * trainer.reward_weights.cpu().numpy(), axis=1)
        group_size = (not training and getattr(trainer, "num_generations_eval", None)) or trainer.num_generations
        tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        endings = {*getattr(trainer, "eos_token_ids", ()), tokenizer.eos_token_id, tokenizer.pad_token_id}
        mask = output["completion_mask"] * output["tool_mask"] if "tool_mask" in output else output["completion_mask"]
        tensors = {ours: output[name] for ours, name in _PER_TOKEN.items() if name in output} | {"action_mask": mask}
        advantages = output["advantages"].tolist()

        def fetch(rows: list[int], wanted: Sequence[str] | None) -> list[dict[str, Any]]:
            chosen = {name: tensor for name, tensor in tensors.items() if wanted is None or name in wanted}
            fetched = unpadded_rows(chosen, rows, lengths)
            for row, fields in zip(rows, fetched, strict=True) if wanted is None else ():
                fields |= {"prompt": scored.prompts[row], "response": scored.completions[row]}
                fields |= {"advantage": advantages[row], "task_id": scored.inputs[row].get("task_id")}
                fields["info"] = {name: value for name, value in scored.inputs[row].items() if _is_brief(name, value)}
            return fetched

        columns = Columns(
            reward=np.where(np.isnan(by_function).all(axis=1), np.nan, rewards),
            rewards=dict(zip(trainer.reward_func_names, by_function.T, strict=True)),
            group=[f"{self._batches}-{row // group_size}" for row in range(first, first + size)],
            data_source=[example.get("data_source") for example in scored.inputs],
            length=np.array(lengths, dtype=float),
            truncated=np.array([bool(ids) and ids[-1] not in endings for ids in scored.ids], dtype=float),
        )
        return RolloutBatch(
            step=trainer.state.global_step + training,
            validation=not training,
            columns=columns,
            fetch=fetch,
            tokenizer=self._tokenizer,
            action_tokens=int(mask.sum()),
        )


def _is_brief(name: str, value: object) -> bool:
    is_short = isinstance(value, int | float) or (isinstance(value, str) and len(value) <= _INFO_CHARS)
    return is_short and name not in ("prompt", "task_id", "data_source")
