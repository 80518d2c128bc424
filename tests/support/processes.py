"""Finds the processes that Ray has started."""

from contextlib import suppress

import psutil


def descendants_titled(parent, title):
    """Ray gives each of its workers a title: `ray::` and the actor's class."""
    found = []
    for process in parent.children(recursive=True):
        with suppress(psutil.Error):
            if title in "".join(process.cmdline()[:1]):
                found.append(process)
    return found
