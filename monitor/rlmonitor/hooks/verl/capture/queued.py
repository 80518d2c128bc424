"""The v1 trainers' batch, which is a list of keys into TransferQueue."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import transfer_queue

from rlmonitor.hooks.verl.capture import common
from rlmonitor.rollouts.batch import RolloutBatch

_TOKENS_AT_ONCE = 1_000_000  # bounds the memory of a sum over the whole batch


def read_batch(trainer: Any, meta: Any, step: int) -> RolloutBatch:
    real = [(key, tag) for key, tag in zip(meta.keys, meta.tags, strict=True) if not tag.get("is_padding")]
    keys, lengths = [key for key, _ in real], np.array([tag["response_len"] for _, tag in real])

    def get(wanted: list[str], *fields: str) -> dict[str, list[Any]]:
        """A field that the batch lacks is left out."""
        data = transfer_queue.kv_batch_get(keys=wanted, partition_id=meta.partition_id, select_fields=list(fields))
        return {name: _as_rows(data.get(name)) for name in fields if name in data}

    def sums(field: str) -> list[float]:
        size = max(1, _TOKENS_AT_ONCE // max(1, int(lengths.mean())))
        return [row.sum() for at in range(0, len(keys), size) for row in get(keys[at : at + size], field)[field]]

    labels = get(keys, "uid", "data_source", "num_turns", "extra_fields")
    own_extras = [(each or {}).get("reward_extra_info") or {} for each in labels.get("extra_fields", [{}] * len(keys))]
    names = dict.fromkeys(name for extras in own_extras for name in extras)
    columns = common.columns_of(
        trainer,
        lengths,
        {name: [extras.get(name) for extras in own_extras] for name in names},
        labels.get("num_turns"),
        reward=sums("rm_scores"),
        group=labels["uid"],
        data_source=labels.get("data_source"),
        model_version=[tag.get("max_global_steps") for _, tag in real],
    )

    def fetch(rows: list[int], wanted: Sequence[str] | None) -> list[dict[str, Any]]:
        names = common.per_token_names(wanted) | ({} if wanted else {"prompt_ids": "prompts"})
        data = get([keys[row] for row in rows], *names.values(), *(() if wanted else common.DATASET_FIELDS))
        fetched = [{ours: data[name][at] for ours, name in names.items() if name in data} for at in range(len(rows))]
        for at, (row, fields) in enumerate(zip(rows, fetched, strict=True)) if wanted is None else ():
            reward_model, extra_info = (data[name][at] if name in data else None for name in common.DATASET_FIELDS)
            fields |= common.details(fields, reward_model, extra_info, own_extras[row])
        return fetched

    return RolloutBatch(
        step=step,
        validation=meta.partition_id == "val",
        columns=columns,
        fetch=fetch,
        tokenizer=common.tokenizer_of(trainer),
        action_tokens=int(lengths.sum() if common.is_one_answer(trainer, columns) else sum(sums("response_mask"))),
    )


def _as_rows(column: Any) -> list[Any]:
    """A tensor is jagged unless its rows happen to be equally long."""
    if not hasattr(column, "is_nested"):
        return list(column.tolist())
    flat = column.values() if column.is_nested else column
    array = (flat.float() if flat.is_floating_point() else flat).detach().cpu().numpy()
    return list(np.split(array, column.offsets()[1:-1].tolist()) if column.is_nested else array)
