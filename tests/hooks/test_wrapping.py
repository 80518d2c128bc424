"""An observer can neither change nor stop the function that it observes."""

import asyncio
import inspect
from contextlib import contextmanager, suppress

import pytest

import rlmonitor
from rlmonitor.client import guard
from rlmonitor.hooks.wrapping import around, around_block, around_decorated, on_result


def plain(work):
    return work()


async def waiting(work):
    await asyncio.sleep(0)
    return work()


def generating(work):
    yield work()


def use_block(opened):
    with opened as value:
        return value


KINDS = [
    (around, plain, lambda result: result),
    (around, waiting, asyncio.run),
    (around, generating, lambda results: list(results).pop()),
    (around_block, contextmanager(generating), use_block),
]
each_kind = pytest.mark.parametrize(("wrap", "original", "complete"), KINDS)


def fails_to_start(*_):
    raise KeyError("verl renamed a field")


@contextmanager
def fails_to_end(*_):
    with suppress(ZeroDivisionError):
        yield
    raise KeyError("verl renamed a field")


@pytest.fixture(autouse=True)
def lenient(monkeypatch):
    monkeypatch.delenv("RLMONITOR_STRICT")
    monkeypatch.setattr(guard, "_warned", set())
    monkeypatch.setattr(guard.BUFFER, "dropped", {})


@each_kind
def test_the_block_is_open_while_the_work_is_done(wrap, original, complete):
    events = []

    @contextmanager
    def observer(work):
        events.append("open")
        yield
        events.append("closed")

    wrapped = wrap(observer, original)
    complete(wrapped(work=lambda: events.append("work")))
    assert events == ["open", "work", "closed"]
    assert inspect.signature(wrapped) == inspect.signature(original)
    assert inspect.iscoroutinefunction(wrapped) == inspect.iscoroutinefunction(original)


@each_kind
@pytest.mark.parametrize("observer", [fails_to_start, fails_to_end])
def test_a_broken_observer_warns_once_and_changes_nothing(wrap, original, complete, observer, caplog):
    wrapped = wrap(observer, original)
    assert complete(wrapped(lambda: 7)) == 7
    with pytest.raises(ZeroDivisionError):
        complete(wrapped(lambda: 1 / 0))
    assert caplog.text.count("verl renamed a field") == 1


def test_what_a_decorator_decorates_is_observed_with_the_decorators_arguments():
    def times(factor):
        return lambda function: lambda work: factor * function(work)

    seen = []
    assert around_decorated(lambda given, work: seen.append((given, work)), times)(factor=2)(plain)(str) == ""
    assert seen == [(((), {"factor": 2}), str)]
    assert around_decorated(fails_to_start, times)(2)(plain)(lambda: 7) == 14


def test_a_result_is_observed_and_returned():
    seen = []
    assert on_result(seen.append, plain)(lambda: 7) == on_result(fails_to_start, plain)(lambda: 7) == 7
    assert seen == [7]


def test_attach_never_raises_into_the_script(caplog):
    rlmonitor.attach(object())
    assert "attach failed, and training goes on" in caplog.text
