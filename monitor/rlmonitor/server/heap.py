"""Gives freed memory back to the system.

glibc has a heap for each thread, and each stays as large as the largest request that its thread has served. Left at
that, the server grows for hours while holding nothing more. Other C libraries lack these calls.
"""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Before threads start. Only the first heap can be trimmed to its end."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
