"""Locks and connections that stand for a process being alive, and so must not outlive it in its forks."""

import fcntl
import os
from pathlib import Path

held_descriptors: set[int] = set()


class ProcessLock:
    """A lock on a file, which the system lets go of when its holder dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.enforced = True
        self._descriptor: int | None = None

    @property
    def held(self) -> bool:
        return self._descriptor is not None

    def acquire(self) -> bool:
        """False if another has it. On a file system without locks everyone gets it, and `enforced` turns false."""
        descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        except OSError:
            self.enforced = False
        self._descriptor = descriptor
        held_descriptors.add(descriptor)
        return True

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            held_descriptors.discard(descriptor)
            os.close(descriptor)


def _let_go_in_child() -> None:
    # The objects that own these numbers may close them later, so they are pointed elsewhere, not closed.
    while held_descriptors:
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), held_descriptors.pop(), inheritable=False)


os.register_at_fork(after_in_child=_let_go_in_child)
