"""Whether this process belongs to a watched run, and how far that run has come.

Workers see neither `trainer.logger` nor, on a cluster that was started earlier, the driver's environment. So the
process that starts the run leaves one word in Ray's key-value store, under the job's name, and each worker asks once.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any

from rlmonitor.client import guard, ray_state

_NAMESPACE = "rlmonitor"
_on: bool | None = None  # None until a worker has asked
_waiting: list[Callable[[], None]] = []


class Stage(Enum):
    STARTING = b"starting"
    TRAINING = b"training"


def is_on() -> bool:
    if _on is None and ray_state.in_worker():
        switch(announced_stage() is not None)
    return bool(_on)


def switch(on: bool) -> None:
    global _on
    _on = on
    while on and _waiting:
        _waiting.pop(0)()


def once_on(action: Callable[[], None]) -> None:
    action() if is_on() else _waiting.append(action)


def announce(stage: Stage) -> None:
    _in_store("_internal_kv_put", stage.value)


def withdraw() -> None:
    _in_store("_internal_kv_del")


def announced_stage() -> Stage | None:
    word = _in_store("_internal_kv_get")
    return Stage(word) if word else None


def _in_store(operation: str, *values: bytes) -> Any:
    with ray_state.GATE:
        try:
            if ray_state.usable():
                from ray.experimental import internal_kv

                return getattr(internal_kv, operation)(ray_state.job_key(), *values, namespace=_NAMESPACE)
        except Exception as error:
            guard.contain_in_background(error, "reaching Ray's key-value store", records=0)
    return None
