"""Keeps our failures out of training: each is counted, and each kind is warned about once."""

import os

from rlmonitor.client.buffer import BUFFER

_warned: set[str] = set()
_deferred: list[BaseException] = []


def is_strict() -> bool:
    return os.environ.get("RLMONITOR_STRICT", "").lower() in ("1", "true", "yes")


def tell(text: str) -> None:
    """Writes a line to the trainer's log."""
    import logging

    logging.getLogger("rlmonitor").warning("rlmonitor: %s", text)


def warn_once(kind: str, text: str) -> None:
    if kind not in _warned:
        _warned.add(kind)
        tell(text)


def has_warned(kind: str) -> bool:
    return kind in _warned


def drop(reason: str, text: str, records: int = 1) -> None:
    BUFFER.count_dropped(reason, records)
    warn_once(reason, f"{text}. Further cases are counted on the run's page.")


def contain(error: Exception, call: str, records: int = 1) -> None:
    """For an exception on a caller's thread. Under RLMONITOR_STRICT it is raised."""
    if is_strict():
        raise error
    BUFFER.count_dropped("bad_call", records)
    warn_once(f"{call}:{type(error).__name__}", f"{call} failed, and training goes on: {describe(error)}")


def contain_in_background(error: Exception, work: str, records: int = 1) -> None:
    """For an exception on our own threads. Under RLMONITOR_STRICT, `finish` raises it."""
    if is_strict() and not _deferred:
        _deferred.append(error)
    BUFFER.count_dropped("internal_error", records)
    warn_once(f"{work}:{type(error).__name__}", f"{work} failed, and training goes on: {describe(error)}")


def raise_deferred() -> None:
    if _deferred:
        raise _deferred.pop()


def describe(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
