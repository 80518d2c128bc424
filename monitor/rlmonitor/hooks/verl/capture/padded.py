"""The padded `DataProto` of the legacy and the fully asynchronous trainers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlmonitor.hooks.tensors import unpadded_rows
from rlmonitor.hooks.verl.capture import common
from rlmonitor.rollouts.batch import RolloutBatch


def read_batch(trainer: Any, data: Any, *, validation: bool) -> RolloutBatch:
    tensors, labels = data.batch, data.non_tensor_batch
    prompt_width = tensors["prompts"].shape[1]
    attended = tensors["attention_mask"].cpu().numpy()
    lengths = _leading_ones(attended[:, prompt_width:])
    extras = {name: labels[name] for name in data.meta_info.get("reward_extra_keys", ()) if name in labels}
    scores = tensors["token_level_scores" if "token_level_scores" in tensors else "rm_scores"]
    columns = common.columns_of(
        trainer,
        lengths,
        extras,
        labels.get("__num_turns__"),
        reward=scores.sum(-1).float().cpu().numpy(),
        group=labels.get("uid"),
        data_source=labels.get("data_source"),
        model_version=labels.get("max_global_steps"),
    )

    def fetch(rows: list[int], wanted: Sequence[str] | None) -> list[dict[str, Any]]:
        present = {
            ours: tensors[theirs] for ours, theirs in common.per_token_names(wanted).items() if theirs in tensors
        }
        fetched = unpadded_rows(present, rows, lengths.tolist())
        for row, fields in zip(rows, fetched, strict=True) if wanted is None else ():
            fields["prompt_ids"] = tensors["prompts"][row].cpu().numpy()[attended[row, :prompt_width] > 0]
            reward_model, extra_info = (labels[name][row] if name in labels else None for name in common.DATASET_FIELDS)
            fields |= common.details(
                fields, reward_model, extra_info, {name: column[row] for name, column in extras.items()}
            )
        return fetched

    return RolloutBatch(
        step=_step(trainer, columns.model_version, validation),
        validation=validation,
        columns=columns,
        fetch=fetch,
        tokenizer=common.tokenizer_of(trainer),
        action_tokens=int(lengths.sum() if common.is_one_answer(trainer, columns) else tensors["response_mask"].sum()),
    )


def _step(trainer: Any, versions: NDArray[np.float64] | None, validation: bool) -> int:
    """The step at which verl logs the batch's scalars. Fully asynchronous training counts versions of the weights."""
    if hasattr(trainer, "current_param_version"):
        return int(trainer.current_param_version + (trainer.local_trigger_step > 1))
    if validation and hasattr(trainer, "do_validate"):  # its sampling process, whose `global_steps` counts prompts
        return 0 if versions is None else int(np.nan_to_num(versions).max())
    return int(trainer.global_steps)


def _leading_ones(mask: NDArray[Any]) -> NDArray[np.int64]:
    """Bisects each row, where a sum would read the whole mask."""
    rows, counts = np.arange(len(mask)), np.zeros(len(mask), np.int64)
    for bit in reversed(range(mask.shape[1].bit_length())):
        tried = np.minimum(counts + (1 << bit), mask.shape[1])
        counts = np.where(mask[rows, tried - 1] > 0, tried, counts)
    return counts
