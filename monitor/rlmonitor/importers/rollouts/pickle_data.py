"""Reads the data in a pickle without unpickling it: nothing is imported, and nothing is called."""

import pickletools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlmonitor.rollouts.plain_data import plain
from rlmonitor.schema.errors import BadInput

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = re.compile(r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|STRING|UNICODE|BYTES)\d?|BYTEARRAY8")
_SEQUENCES = {"EMPTY_LIST": 0, "EMPTY_TUPLE": 0, "EMPTY_SET": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_NAME_CHARS = 200  # a pickle can use one long string any number of times
_NUMBER_TYPE = re.compile(r"b1|[iu][1248]|f[248]")


@dataclass(eq=False, repr=False)
class _Object:
    """Stands for anything that is not plain data. It ends up as its name."""

    name: str
    arguments: Any = None

    def __repr__(self) -> str:
        return f"<{self.name}>"


def read_pickle(data: bytes) -> Any:
    """Tuples and sets become lists, numpy's numbers become numbers, and other objects become "<their.class>"."""
    walker = _Walker()
    try:
        for opcode, argument, _ in pickletools.genops(data):
            walker.take(opcode.name, argument)
        return plain(walker.stack.pop())
    except (ValueError, IndexError, KeyError, TypeError, AttributeError, OverflowError, MemoryError) as error:
        raise BadInput(f"its pickled metadata is damaged ({type(error).__name__})") from None


class _Walker:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def _pop(self, count: int | None = None) -> list[Any]:
        """The top items; by default, those above the last mark."""
        start = self._marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise IndexError
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def take(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "MEMOIZE" | "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case _ if _LITERALS.fullmatch(opcode):
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case "MARK":
                self._marks.append(len(stack))
            case _ if opcode in _SEQUENCES or opcode in ("LIST", "TUPLE", "FROZENSET"):
                stack.append(self._pop(_SEQUENCES.get(opcode)))
            case "EMPTY_DICT" | "DICT":
                stack.append(_pairs(self._pop(None if opcode == "DICT" else 0)))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop(1 if opcode == "APPEND" else None)
                if isinstance(stack[-1], list):
                    stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                pairs = _pairs(self._pop(2 if opcode == "SETITEM" else None))
                if isinstance(stack[-1], _Object):  # a subclass of dict
                    stack[-1] = pairs
                stack[-1].update(pairs)
            case "GLOBAL":
                stack.append(_Object(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(_Object(".".join(part[:_NAME_CHARS] for part in self._pop(2))))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                maker, arguments, *_ = self._pop(3 if opcode == "NEWOBJ_EX" else 2)
                stack.append(_instance(maker.name, arguments))
            case "BUILD" | "POP":
                stack.pop()
            case "POP_MARK":
                self._pop()
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case _:
                raise ValueError(opcode)


def _pairs(items: list[Any]) -> dict[Any, Any]:
    keys = (f"<key {index}>" if isinstance(key, list | dict) else key for index, key in enumerate(items[::2]))
    return dict(zip(keys, items[1::2], strict=True))


def _instance(name: str, arguments: list[Any]) -> Any:
    if name in ("collections.OrderedDict", "collections.defaultdict"):
        return {}
    if name.startswith("numpy.") and name.endswith((".scalar", "._frombuffer")):
        kind, data = arguments[:2] if name.endswith(".scalar") else arguments[1::-1]
        if _NUMBER_TYPE.fullmatch(code := kind.arguments[0]) and isinstance(data, bytes | bytearray):
            numbers = np.frombuffer(data, "<" + code)
            if not numbers.size:  # its shape could still ask for billions of empty rows
                return []
            return numbers.item() if name.endswith(".scalar") else numbers.reshape(arguments[2], order=arguments[3])
    return _Object(name, arguments)
