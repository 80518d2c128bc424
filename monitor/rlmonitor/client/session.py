"""The process's part in a run: `init`, `finish`, and what happens at a fork and at exit.

The heavier modules load on first use, so that `import rlmonitor` stays quick.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time

from rlmonitor.client import exit_calls, forks, guard, ray_state  # noqa: F401 (the first acts on import)
from rlmonitor.client.buffer import BUFFER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from rlmonitor.client.member import Inheritance, Member

_EXIT_ROLLOUTS_SECONDS = 5
_lock = threading.RLock()
_member: Member | None = None
_inheritance: Inheritance | None = None  # from the parent of a fork
_finished = False


def init(
    project: str,
    name: str,
    *,
    config: object = None,
    url: str | None = None,
    total_steps: int | None = None,
    alerts: Mapping[str, object] | None = None,
) -> None:
    """Starts an attempt of the run `project/name`, and finishes any run that this process had started.

    `alerts` overrides the server's `alerts` settings for this attempt. Secrets in `config` are redacted.
    """
    global _member, _finished
    try:
        from rlmonitor.client.member import Member

        with _lock:
            if _member is not None and _member.leads:
                finish()
            if _finished:
                BUFFER.clear()
                BUFFER.last_step = 0
            _member = Member.founding(project, name, config, url, total_steps, alerts, _member, _meet_ray)
            _finished = False
            _activate()
    except Exception as error:
        guard.contain(error, "init", records=0)


def finish(exit_code: int = 0) -> None:
    """Ends the run, and waits up to `client.finish_seconds` until all of it is stored. Also runs at exit.

    Called while an exception is being handled, it ends the run as failed. In a process that did not start the run,
    it only flushes.
    """
    global _member, _finished
    try:
        with _lock:
            if _member is not None and _member.finish(int(exit_code or 0)):
                _member, _finished, BUFFER.attended = None, True, False
    except Exception as error:
        guard.contain(error, "finish", records=0)
    guard.raise_deferred()


def expect_steps(total: int) -> None:
    """For a hook that learns the last step only after the run has started, in any of its processes."""
    if not BUFFER.attended:
        BUFFER.attend()
    BUFFER.total_steps = max(0, int(total))


def is_active() -> bool:
    """Whether this process has started a run and not finished it."""
    return _member is not None and _member.leads


def _attend() -> None:
    """Gives a sender to a Ray worker or a forked child. Elsewhere, records wait for `init`."""
    global _member
    if _finished and not ray_state.in_worker():
        guard.warn_once("finished", "the run has finished, so later calls are ignored until the next init")
    elif (_inheritance or ray_state.usable()) and _lock.acquire(blocking=False):
        try:
            if not BUFFER.attended:
                BUFFER.attended = True  # even if this fails: it is tried once
                from rlmonitor.client.member import Member

                _member = Member.joining(_inheritance, _meet_ray)
                _activate()
        except Exception as error:
            guard.contain(error, "joining the run", records=0)
        finally:
            _lock.release()


def _activate() -> None:
    BUFFER.attended = True
    _run_first_at_exit()
    if ray_state.in_worker():
        ray_state.before_stopping(_before_ray_stops)  # its task may end before the sender's thread has begun
    # The children of multiprocessing skip atexit, and run these instead.
    if (process := sys.modules.get("multiprocessing.process")) and process.parent_process():
        sys.modules["multiprocessing.util"].Finalize(None, _at_exit, exitpriority=0)


def _run_first_at_exit() -> None:
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)


def _meet_ray() -> None:
    ray_state.before_stopping(_before_ray_stops)
    if threading.main_thread().is_alive():
        _run_first_at_exit()  # ahead of the handlers by which Ray stops its cluster


def _before_ray_stops() -> None:
    try:
        if _member is not None:
            _member.leave_ray()
    except Exception as error:
        guard.contain(error, "ray.shutdown", records=0)


def _at_exit() -> None:
    global _member
    member, _member = _member, None
    try:
        if member is not None:
            if ray_state.in_worker() or not member.leads:  # it may leave without a word to its sender's thread
                _await_rollouts()
            member.exit()
    except Exception as error:
        guard.contain(error, "the flush at exit", records=0)
    guard.raise_deferred()


def _await_rollouts() -> None:
    deadline = time.monotonic() + _EXIT_ROLLOUTS_SECONDS
    while BUFFER.rollouts.unfinished and time.monotonic() < deadline:
        time.sleep(0.01)


def _before_fork() -> None:
    if _member is not None:
        _member.expect_child()
        forks.await_our_imports()


def _after_fork() -> None:
    global _lock, _member, _inheritance
    ray_state.mark_forked()
    BUFFER.reset()
    _lock = threading.RLock()
    _inheritance, _member = _member.bequeath() if _member else _inheritance, None


BUFFER.attend = _attend
os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
