"""One source of readings, and the thread that keeps its hangs and failures from the others."""

import queue
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from rlmonitor.schema.hardware import DeviceReading


@dataclass
class Found:
    host: dict[str, float] = field(default_factory=dict)
    devices: list[DeviceReading] = field(default_factory=list)


@dataclass(frozen=True)
class Context:
    ranked: bool  # the process is one of several ranks
    hurry: Callable[[], None]  # asks for a reading now


# It yields once for each reading, and returns if there is nothing of its kind on this host.
Probe = Callable[[Context], Generator[Found, None, None]]


class ProbeThread:
    def __init__(self, probe: Probe, context: Context) -> None:
        self._asked: queue.SimpleQueue[bool] = queue.SimpleQueue()  # False stops the thread
        self._answers: queue.SimpleQueue[Found] = queue.SimpleQueue()
        self._owes_answer = self._late = False
        threading.Thread(target=self._run, args=(probe, context), name="rlmonitor-probe", daemon=True).start()

    def ask(self) -> None:
        self._late = self._owes_answer
        if not self._owes_answer:
            self._owes_answer = True
            self._asked.put(True)

    def answer(self, seconds: float) -> Found:
        """A probe that missed an earlier reading is not waited for again. Its answer joins a later one."""
        with suppress(queue.Empty):
            found = self._answers.get(timeout=0 if self._late else max(seconds, 0))
            self._owes_answer = False
            return found
        return Found()

    def stop(self) -> None:
        self._asked.put(False)

    def _run(self, probe: Probe, context: Context) -> None:
        readings = None
        while self._asked.get():
            try:
                readings = readings or probe(context)
                self._answers.put(next(readings, Found()))
            except Exception:  # it starts afresh at the next reading
                readings = None
                self._answers.put(Found())
        if readings is not None:
            with suppress(Exception):
                readings.close()


def hidden_by(mask: str, names: Sequence[Sequence[str]], context: Context) -> list[bool]:
    """Which devices a variable such as CUDA_VISIBLE_DEVICES leaves out. A device goes by any of its `names`."""
    listed = [entry.strip() for entry in mask.split(",") if entry.strip()]
    shown = [
        any(name == entry or (not entry.isdecimal() and name.startswith(entry)) for name in own for entry in listed)
        for own in names
    ]
    # A launcher may show each rank only its own device, and then the others are the job's too.
    tells = any(shown) and not (context.ranked and len(listed) == 1)
    return [tells and not each for each in shown]
