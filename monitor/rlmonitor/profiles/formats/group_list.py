"""Dumps of the `group_list` argument of a grouped matmul, saved by `torch.save`.

The pickle's opcodes are listed, never run: the type, offset, shape and stride can be read straight off them.
"""

import pickletools
import re
import zipfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from rlmonitor.profiles.sources import Source, step_above
from rlmonitor.profiles.spans import Ints, ints
from rlmonitor.schema.errors import BadInput

LARGEST_MEMBER_BYTES = 16 << 20
LARGEST_PICKLE_BYTES = 1 << 16  # each byte can be an opcode, which takes a hundred in memory
MOST_EXPERTS = 65536

_DUMPS = "dump_tensor_data"
_BESIDE_DUMPS = {"dump.json", "stack.json", "construct.json"}
_TYPES = {"torch LongStorage": "i8", "torch IntStorage": "i4", "torch ShortStorage": "i2"}
_PLAIN_TENSOR = {"torch._utils _rebuild_tensor_v2", "collections OrderedDict"}


def claim(path: Path) -> Source | None:
    if path.name in _BESIDE_DUMPS and (path.parent / _DUMPS).is_dir():
        return Source(path, "group_list")
    if not path.name.endswith("group_list.pt"):
        return None
    if ".backward." in path.name:
        return Source(path, "group_list")
    folder = path.parent.parent if path.parent.name == _DUMPS else path.parent
    rank = re.fullmatch(r"rank_?(\d*)", folder.name)
    role = folder.parent.name if rank else folder.name
    return Source(path, "group_list", role, int(rank[1]) if rank and rank[1] else None, step_above(path), experts=read)


def read(source: Source) -> Ints:
    """A vector of counts or running totals, or a matrix whose rows are (expert, count)."""
    if not zipfile.is_zipfile(source.path):
        raise BadInput("truncated, or not a file from torch.save")
    with zipfile.ZipFile(source.path) as archive:
        members = {info.filename.partition("/")[2]: info for info in archive.infolist()}

        def member(name: str, largest: int = LARGEST_MEMBER_BYTES) -> bytes:
            if name not in members or members[name].file_size > largest:
                raise BadInput(f"not one small tensor from torch.save: {name} is missing or too large")
            return archive.read(members[name])

        dtype, positions = _layout(member("data.pkl", LARGEST_PICKLE_BYTES))
        order = ">" if "byteorder" in members and member("byteorder") == b"big" else "<"
        storage = np.frombuffer(member("data/0"), order + dtype)
    if positions.max() >= len(storage):
        raise BadInput("damaged: the tensor is larger than its data")
    values = ints(storage[positions])
    if values.min() < 0 or (values.ndim == 2 and values[:, 0].max() >= MOST_EXPERTS):
        raise BadInput("not a group_list: a value is negative, or no expert's number")
    return values


@lru_cache(maxsize=64)  # the files of one dump have the same pickle
def _layout(pickled: bytes) -> tuple[str, Ints]:
    """The type of the stored values, and the position of each of the tensor's among them."""
    operations = [(opcode.name, argument) for opcode, argument, _ in pickletools.genops(pickled)]
    names = [name for name, _ in operations]
    others = {str(argument) for name, argument in operations if name == "GLOBAL"} - _PLAIN_TENSOR
    if len(others) != 1 or not others <= _TYPES.keys() or names.count("BINPERSID") != 1:
        raise BadInput("not a group_list: it holds something other than one tensor of integers")
    after = operations[names.index("BINPERSID") :]
    offset, *sizes = [int(str(value)) for name, value in after if name.startswith(("BININT", "LONG1"))]
    shape, strides = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]
    if not shape or shape[1:] not in ([], [2]) or not 0 < shape[0] <= MOST_EXPERTS or min(offset, *strides) < 0:
        raise BadInput(f"not a group_list: its shape is {shape}")
    return _TYPES[others.pop()], ints(offset + np.tensordot(strides, np.indices(shape), 1))
