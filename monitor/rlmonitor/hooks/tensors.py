"""Reads a few rows of a trainer's padded tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray


def unpadded_rows(tensors: Mapping[str, Any], rows: list[int], lengths: Sequence[int]) -> list[dict[str, Any]]:
    """`lengths` has an entry for every row of the batch. A tensor on a device is copied from it once."""
    arrays = {name: _chosen(tensor.detach(), rows) for name, tensor in tensors.items()}
    return [{name: own[at][: lengths[row]] for name, own in arrays.items()} for at, row in enumerate(rows)]


def _chosen(tensor: Any, rows: list[int]) -> Sequence[NDArray[Any]]:
    is_half = tensor.is_floating_point() and tensor.element_size() < 4  # numpy has no bfloat16
    if tensor.is_cpu and not is_half:
        whole = tensor.numpy()
        return [whole[row] for row in rows]
    chosen = tensor[rows].cpu()
    return list((chosen.float() if is_half else chosen).numpy())
