"""Observes a trainer's functions without changing what they return or raise.

The wrappers are plain functions under the original's name, so Ray pickles them by reference, as it did the original.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from typing import Any

from rlmonitor.client import guard

Function = Callable[..., Any]
Block = AbstractContextManager[object]
# Takes the arguments of the observed function, and gives a block to hold open during the call, or None.
Observer = Callable[..., Block | None]


def around(observer: Observer, original: Function) -> Function:
    """For a plain, async or generator function."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with _Contained(observer, original, args, kwargs):
            return original(*args, **kwargs)

    async def wait(*args: Any, **kwargs: Any) -> Any:
        with _Contained(observer, original, args, kwargs):
            return await original(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Any:
        with _Contained(observer, original, args, kwargs):
            return (yield from original(*args, **kwargs))

    if inspect.iscoroutinefunction(original):
        return wraps(original)(wait)
    return wraps(original)(generate if inspect.isgeneratorfunction(original) else call)


def around_block(observer: Observer, original: Function) -> Function:
    """For a function that returns a context manager: observes the `with` block."""

    @contextmanager
    def block(*args: Any, **kwargs: Any) -> Iterator[Any]:
        with _Contained(observer, original, args, kwargs), original(*args, **kwargs) as value:
            yield value

    return wraps(original)(block)


def around_decorated(observer: Observer, original: Function) -> Function:
    """For a function that returns a decorator: observes what is decorated. `observer` first takes `(args, kwargs)`."""

    @wraps(original)
    def decorator(*args: Any, **kwargs: Any) -> Function:
        decorate = original(*args, **kwargs)
        return lambda function: decorate(around(partial(observer, (args, kwargs)), function))

    return decorator


def on_result(observer: Observer, original: Function) -> Function:
    """For a plain function: the observer takes only what it returned."""

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        with _Contained(observer, original, (result,), {}):
            return result

    return call


class _Contained:
    """The observer's block, which can neither raise nor swallow an exception."""

    __slots__ = ("_block", "_original")

    def __init__(self, observer: Observer, original: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._original = original
        self._block: Block | None = None
        try:
            if (block := observer(*args, **kwargs)) is not None:
                block.__enter__()
                self._block = block
        except Exception as error:
            self._contain(error)

    def __enter__(self) -> None:
        return None

    def __exit__(self, *raised: Any) -> None:
        try:
            if self._block is not None:
                self._block.__exit__(*raised)
        except Exception as error:
            self._contain(error)

    def _contain(self, error: Exception) -> None:
        guard.contain(error, f"the hook on {getattr(self._original, '__qualname__', self._original)}")
