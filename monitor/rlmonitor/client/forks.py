"""Keeps our threads from spoiling a fork."""

import sys
import threading
import time

_IMPORT_SECONDS = 2


def await_our_imports() -> None:
    """A module that another thread is importing at a fork stays locked in the child, which would hang on it."""
    deadline = time.monotonic() + _IMPORT_SECONDS
    while _is_importing() and time.monotonic() < deadline:
        time.sleep(0.005)


def _is_importing() -> bool:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        ours = thread.name.startswith("rlmonitor-") and thread is not threading.current_thread()
        frame = frames.get(thread.ident or 0) if ours else None
        while frame is not None:
            if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
                return True
            frame = frame.f_back
    return False
