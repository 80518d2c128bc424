"""Converts rollouts to and from their stored form."""

from typing import Any

import msgspec
import numpy as np
from isal import isal_zlib

from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.convert import checked, number
from rlmonitor.schema import limits
from rlmonitor.schema.rollouts import TOKEN_ARRAYS, Figures, PackedTokens, Rollout, RolloutStep, StoredRollout
from rlmonitor.schema.wording import encodable

PART_BYTES = 4 * limits.MIB
_SHARED = [name for name in StoredRollout.__struct_fields__ if name != "per_token"]


def pack_rollout(given: Rollout) -> StoredRollout:
    rollout = checked(given)
    fields = {} if rollout.tokens is None else {"tokens": isal_zlib.compress(msgspec.msgpack.encode(rollout.tokens))}
    for name in TOKEN_ARRAYS:
        if (array := getattr(rollout, name)) is not None:
            # In planes, the bytes that rarely differ (signs, exponents, bfloat16's zeros) deflate to nothing.
            fields[name] = isal_zlib.compress(array.view(np.uint8).reshape(-1, array.itemsize).T.tobytes())
    per_token = PackedTokens(rollout.token_count, fields) if fields else None
    return StoredRollout(per_token=per_token, **{name: getattr(rollout, name) for name in _SHARED})


def unpack_rollout(stored: StoredRollout) -> Rollout:
    fields: dict[str, Any] = {name: getattr(stored, name) for name in _SHARED}
    if packed := stored.per_token:
        for name in packed.fields:
            if name == "tokens":
                fields[name] = packed.strings()
            else:
                dtype = np.dtype(TOKEN_ARRAYS[name])
                planes = np.frombuffer(packed.inflate(name), np.uint8).reshape(dtype.itemsize, packed.count)
                fields[name] = planes.T.copy().view(dtype).reshape(-1)
    return Rollout(**fields)


def stored_bytes(stored: StoredRollout) -> int:
    return len(msgspec.msgpack.encode(stored))


def pack_step(batch: RolloutBatch) -> list[RolloutStep]:
    """At least one part, so that the batch is counted even when nothing of it is kept."""
    parts: list[list[StoredRollout]] = [[]]
    room = PART_BYTES
    for stored in map(pack_rollout, batch.rollouts):
        size = stored_bytes(stored)
        if size > room and parts[-1]:
            parts.append([])
            room = PART_BYTES
        parts[-1].append(stored)
        room -= size
    return [
        RolloutStep(
            step=batch.step,
            validation=batch.validation,
            part=part,
            total=batch.total,
            action_tokens=batch.action_tokens,
            figures=None if part else _figures(batch),
            step_bytes=batch.step_bytes,
            rollouts=rollouts,
        )
        for part, rollouts in enumerate(parts)
    ]


def _figures(batch: RolloutBatch) -> Figures:
    """Users' steps may have put anything among the scalars."""
    scalars = {encodable(str(key))[: limits.NAME_CHARS]: number(value, key) for key, value in batch.scalars.items()}
    return Figures(
        size=batch.total,
        scalars={key: value for key, value in scalars.items() if key and value is not None},
        weights={key: weight for key, weight in batch.weights.items() if key in scalars},
        outcomes=batch.outcomes,
        success_reward=batch.success_reward,
    )


def to_record(rollout: Rollout) -> dict[str, Any]:
    """Plain data, without the fields that are unset."""
    record = {}
    for name in Rollout.__struct_fields__:
        value = getattr(rollout, name)
        if isinstance(value, np.ndarray):
            record[name] = value.tolist()
        elif value is not None and value is not False and value not in ([], {}):
            record[name] = value
    return record
