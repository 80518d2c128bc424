"""Phases: named stretches of time, which nest and overlap across threads and asyncio tasks."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from functools import wraps
from itertools import count
from threading import get_ident
from time import monotonic_ns, sleep

from rlmonitor.client import guard
from rlmonitor.client.buffer import BUFFER
from rlmonitor.client.values import PLAIN_TYPES, to_plain
from rlmonitor.schema.limits import BUFFERED_PHASES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Iterator
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

_WAKE_PHASES = BUFFERED_PHASES // 10
_ids = count(1)
_modules = sys.modules
# The phase last entered. It is never reset, since phases can end out of order: ended ones are skipped instead.
_latest: ContextVar[phase | None] = ContextVar("rlmonitor_phase", default=None)


class phase:
    """Times a `with` or `async with` block, or each call of a function that it decorates.

    `lane` defaults to that of the phase around it, or else to the process's. An exception is recorded and passed on.
    """

    __slots__ = ("attributes", "end_ns", "error", "id", "lane", "name", "outer", "repeats", "runner", "start_ns")
    end_ns: int
    error: str | None
    outer: phase | None
    runner: object  # the asyncio task that it is open in, or else the thread's id
    start_ns: int

    def __init__(self, name: str, lane: str | None = None, **attributes: Any) -> None:
        self.name, self.lane, self.id = name, lane, 0
        self.repeats: list[phase] | None = None
        self.attributes = attributes or None
        for value in attributes.values():
            if type(value) not in PLAIN_TYPES:
                self._simplify(attributes)
                break

    def __enter__(self) -> phase:
        if self.id:
            return self._enter_again()
        if not BUFFER.attended:
            BUFFER.attend()
        outer = _latest.get()
        while outer is not None and outer.end_ns:
            outer = outer.outer
        if outer is not None and self.lane is None:
            self.lane = outer.lane
        asyncio = _modules.get("asyncio.tasks")
        loop = asyncio and _running_loop()
        self.runner = (loop and asyncio.current_task(loop)) or get_ident()  # type: ignore[union-attr]
        self.outer, self.end_ns, self.error = outer, 0, None
        self.id = number = next(_ids)
        _latest.set(self)
        self.start_ns = monotonic_ns()
        BUFFER.open_phases[number] = self
        BUFFER.in_phase[0] = 1
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        if self.repeats:
            return self.repeats.pop().__exit__(kind, error, traceback)
        self.end_ns = monotonic_ns()
        self.runner = None
        if BUFFER.open_phases.pop(self.id, None) is None:
            return None  # entered before a fork, so it is the parent's to report
        BUFFER.in_phase[0] = 1 if BUFFER.open_phases else 0
        if error is not None and kind is not GeneratorExit:
            self.error = guard.describe(error)
        outer = self.outer
        if outer is not None and outer.end_ns:
            outer.outer = None if outer.outer is None or outer.outer.end_ns else outer.outer  # no endless chains
        waiting = len(BUFFER.phases)
        if waiting < _WAKE_PHASES or _make_room(waiting):
            BUFFER.phases.append(self)
        return None

    async def __aenter__(self) -> phase:
        return self.__enter__()

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: Function) -> Function:
        import inspect

        def call(*args: Any, **kwargs: Any) -> Any:
            with self._copy():
                return function(*args, **kwargs)

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with self._copy():
                return await function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Iterator[Any]:
            with self._copy():
                return (yield from function(*args, **kwargs))  # type: ignore[no-any-return]

        async def stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            with self._copy():
                source = function(*args, **kwargs)
                advance = source.asend(None)
                while True:
                    try:
                        item = await advance
                    except StopAsyncIteration:
                        return
                    try:
                        advance = source.asend((yield item))
                    except GeneratorExit:
                        await source.aclose()
                        raise
                    except BaseException as thrown:
                        advance = source.athrow(thrown)

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.isasyncgenfunction(function):
            wrapper = stream
        return wraps(function)(wrapper)  # type: ignore[return-value]

    def _copy(self) -> phase:
        copy = phase(self.name, self.lane)
        copy.attributes = self.attributes
        return copy

    def _enter_again(self) -> phase:
        self.repeats = self.repeats or []
        self.repeats.append(self._copy().__enter__())
        return self

    def _simplify(self, attributes: dict[str, Any]) -> None:
        try:
            self.attributes = {name: to_plain(value) for name, value in attributes.items()}
        except Exception as error:
            self.attributes = None
            guard.contain(error, "phase")


def _running_loop() -> object:
    try:
        return _modules["asyncio.events"]._get_running_loop()
    except (KeyError, AttributeError):  # another thread is importing asyncio
        return None


def _make_room(waiting: int) -> bool:
    if not BUFFER.wake.is_set():
        BUFFER.wake.set()
    if waiting >= BUFFERED_PHASES:
        guard.drop("buffer_full", "phases end faster than they can be sent")
        return False
    if waiting > BUFFERED_PHASES // 2 and BUFFER.attended:
        sleep(1e-5)  # only in a flood: hands the GIL to the sender
    return True
