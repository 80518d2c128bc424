"""What Ray is doing in this process, read without importing it.

Almost any call into Ray starts a new cluster once Ray has been shut down, and can crash a worker that is
exiting. So every call is made while holding `GATE` and after `usable()`, and Ray's own stopping waits for that gate.
"""

import sys
import threading
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GATE = threading.RLock()
_WORKER_MODE = 1
_GATE_SECONDS = 10
_forked = _exiting = False
# Ray's own names for the two ways in which a worker is dismissed: after `max_calls`, and as an actor.
_WORKER_EXITS = ("raise_sys_exit_with_custom_error_message", "_call_actor_shutdown")


def connected() -> bool:
    return not _forked and bool(getattr(_worker(), "connected", False))


def in_worker() -> bool:
    return connected() and _worker().mode == _WORKER_MODE


def usable() -> bool:
    return connected() and not _exiting and (threading.main_thread().is_alive() or not in_worker())


def job_key() -> str:
    """Names this Ray job: its actor, and the spools of its workers."""
    import zlib

    context = sys.modules["ray"].get_runtime_context()
    return f"rlmonitor-{zlib.crc32(context.gcs_address.encode()):08x}-{context.get_job_id()}"


def node_id() -> str:
    return str(sys.modules["ray"].get_runtime_context().get_node_id())


def mark_forked() -> None:
    """The child of a fork has none of Ray's threads, and must leave it alone."""
    global _forked, GATE
    _forked, GATE = _forked or connected(), threading.RLock()


def before_stopping(prepare: Callable[[], None]) -> None:
    """Has `prepare` run while Ray still works: before `ray.shutdown`, or before a worker is dismissed."""
    if in_worker():
        for name in _WORKER_EXITS:
            _precede(sys.modules["ray._raylet"], name, prepare)
    else:
        _precede(sys.modules["ray._private.worker"], "disconnect", prepare)


def _precede(module: object, name: str, prepare: Callable[[], None]) -> None:
    original = getattr(module, name, None)
    if original is None or hasattr(original, "rlmonitor"):
        return

    def stop(*args: object, **kwargs: object) -> object:
        global _exiting
        if _forked:
            return original(*args, **kwargs)
        prepare()
        _exiting = in_worker()
        held = GATE.acquire(timeout=_GATE_SECONDS)
        try:
            return original(*args, **kwargs)
        finally:
            if held:
                GATE.release()

    stop.rlmonitor = True  # type: ignore[attr-defined]
    setattr(module, name, stop)


def _worker() -> "Any":
    return getattr(sys.modules.get("ray._private.worker"), "global_worker", None)
