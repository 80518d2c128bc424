"""What Ray is doing in this process, read without importing it.

Almost any call into Ray starts a new cluster once Ray has been shut down, and ends a worker that is exiting. So
every call is made while holding `GATE` and after `usable()`, and Ray's own disconnection waits for that gate.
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
_forked = False


def connected() -> bool:
    return not _forked and bool(getattr(_worker(), "connected", False))


def in_worker() -> bool:
    return connected() and _worker().mode == _WORKER_MODE


def usable() -> bool:
    return connected() and (threading.main_thread().is_alive() or not in_worker())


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


def before_disconnecting(prepare: Callable[[], None]) -> None:
    """Has `ray.shutdown` run `prepare` first, however it was imported or called."""
    module: Any = sys.modules["ray._private.worker"]
    original = module.disconnect
    if hasattr(original, "rlmonitor"):
        return

    def disconnect(*args: object, **kwargs: object) -> object:
        if _forked:
            return original(*args, **kwargs)
        prepare()
        held = GATE.acquire(timeout=_GATE_SECONDS)
        try:
            return original(*args, **kwargs)
        finally:
            if held:
                GATE.release()

    disconnect.rlmonitor = True  # type: ignore[attr-defined]
    module.disconnect = disconnect


def _worker() -> "Any":
    return getattr(sys.modules.get("ray._private.worker"), "global_worker", None)
