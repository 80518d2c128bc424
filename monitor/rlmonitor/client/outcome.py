"""How the process is ending. Python tells an exit handler nothing, so this gathers the evidence."""

import dis
import signal
import sys
import threading
import traceback
from dataclasses import dataclass
from types import FrameType

from rlmonitor.client import exit_calls, guard


@dataclass
class Outcome:
    exit_code: int
    reason: str = ""
    traceback: str = ""


_EXITS = ("SystemExit", "exit", "quit")
_main_frame: FrameType | None = None
_requested: Outcome | None = None  # by the last call of sys.exit
_earlier_error = 0  # the id of what was already being handled when the run began, as in a retry


def watch_exit() -> None:
    """Remembers the main script's frame, and listens for `sys.exit`."""
    global _main_frame, _requested, _earlier_error
    _requested, _earlier_error = None, id(sys.exc_info()[1])
    for frame, _ in traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0]):
        if frame.f_globals.get("__name__") == "__main__" and frame.f_code.co_name == "<module>":
            _main_frame = frame
    exit_calls.listeners[:] = [_note_request]


def _note_request(status: object) -> None:
    global _requested
    if threading.current_thread() is threading.main_thread():
        _requested = _of_signal_handler() or _of_status(status, sys.exc_info()[1])


def at_finish(exit_code: int) -> Outcome:
    """A call from a `finally` or `except` block, or from a signal handler, is no success."""
    error = sys.exc_info()[1]
    error = None if id(error) == _earlier_error else error
    if isinstance(error, SystemExit):
        seen = _requested if _requested and _requested.exit_code else _of_status(error.code, error.__context__)
    else:
        seen = _of_exception(error) if error else _of_signal_handler() or Outcome(0)
    if exit_code and seen.exit_code:
        return Outcome(exit_code, seen.reason, seen.traceback)
    return _of_status(exit_code, None) if exit_code else seen


def at_exit() -> Outcome:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        # A child of multiprocessing is still inside its parent's script. Newer Pythons have the status by now.
        if frame.f_globals.get("__name__", "").startswith("multiprocessing."):
            if frame.f_code.co_name == "_bootstrap":
                return at_finish(0)
            if frame.f_code.co_name == "_launch":
                return at_finish(frame.f_locals.get("code", 0))
    if hasattr(sys, "ps1") or _main_frame is None:  # interactive, where an earlier error ended nothing
        return _requested or Outcome(0)
    done = [each for each in dis.get_instructions(_main_frame.f_code) if each.offset <= _main_frame.f_lasti]
    if done[-1].opname.startswith("RETURN"):
        return Outcome(0)
    error = getattr(sys, "last_value", None)
    if error is not None and any(frame is _main_frame for frame, _ in traceback.walk_tb(error.__traceback__)):
        return _of_exception(error)
    if _requested is not None:
        return _requested
    # A SystemExit that did not pass through sys.exit. Its status shows only where the script spells it out.
    words = [each.argval for each in done if each.opname.startswith("LOAD_")]
    if len(words) > 1 and words[-2] in _EXITS and isinstance(words[-1], int):
        return _of_status(words[-1], None)
    if done[-1].opname == "RAISE_VARARGS" or any(word in _EXITS for word in words[-2:]):  # as in `exit(main())`
        return Outcome(0)
    return Outcome(1, "it ended through SystemExit, whose status can't be seen: call rlmonitor.finish() on success")


def _of_exception(error: BaseException) -> Outcome:
    code = 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    lines = guard.describe(error).strip().splitlines()
    # Ray puts the remote traceback in the message, with the cause on its last line.
    return Outcome(code, lines[-1 if hasattr(error, "cause") else 0], "".join(traceback.format_exception(error)))


def _of_status(status: object, handled: BaseException | None) -> Outcome:
    if status is None or status == 0:
        return Outcome(0)
    code = status if isinstance(status, int) else 1
    if handled is not None and not isinstance(handled, SystemExit):  # Hydra prints the error, then exits
        cause = _of_exception(handled)
        return Outcome(code, cause.reason, cause.traceback)
    return Outcome(code, f"exit code {code}" if isinstance(status, int) else str(status))


def _of_signal_handler() -> Outcome | None:
    running = {frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())}
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        handler = signal.getsignal(number)
        if getattr(getattr(handler, "func", handler), "__code__", None) in running:
            return Outcome(128 + number, f"it received {number.name}")
    return None
