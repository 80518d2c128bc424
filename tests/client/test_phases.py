import asyncio
import threading

import pytest

from rlmonitor import phase
from rlmonitor.client.stacks import own_stacks


def parents(phases):
    names = {each.id: each.name for each in phases}
    return sorted(((each.name, names.get(each.parent)) for each in phases), key=str)


def test_phases_nest_and_inherit_their_lane(drained):
    with phase("outer", lane="rank_1"), phase("inner", step=3):
        pass
    with phase("after"):
        pass
    inner, outer, after = drained("phases")
    assert parents([inner, outer, after]) == [("after", None), ("inner", "outer"), ("outer", None)]
    assert (inner.lane, inner.attributes, after.lane) == ("rank_1", {"step": 3}, "driver")
    assert outer.start_ns <= inner.start_ns <= inner.end_ns <= outer.end_ns


def test_an_exception_is_recorded_and_passed_on(drained):
    with pytest.raises(KeyError), phase("fails"):
        raise KeyError("reward")
    assert drained("phases")[0].error == "KeyError: 'reward'"


def test_tasks_and_threads_overlap_without_adopting_each_other(drained):
    @phase("request")
    async def request():
        await asyncio.sleep(0.01)
        async with phase("tool"):
            await asyncio.sleep(0.01)

    async def main():
        await asyncio.gather(request(), request())

    with phase("step"):
        thread = threading.Thread(target=phase("thread")(lambda: None))
        thread.start()
        asyncio.run(main())
        thread.join()
    phases = drained("phases")
    assert parents(phases) == [*[("request", "step")] * 2, ("step", None), ("thread", None), *[("tool", "request")] * 2]
    assert len({each.parent for each in phases if each.name == "tool"}) == 2


def test_phases_may_end_out_of_order_and_be_used_again(drained):
    first, second = phase("first"), phase("second")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    with first, first:
        pass
    assert parents(drained("phases"))[-1] == ("second", "first")
    assert len({each.id for each in drained("phases")}) == 4
    assert drained("heartbeat")[-1].open_phases == []


def test_a_decorated_generator_is_timed_to_its_end_and_works_as_before(drained):
    @phase("plain")
    def doubled():
        while True:
            yield 2 * (yield)

    @phase("stream")
    async def stream():
        try:
            yield 1
        except ValueError:
            yield 2

    async def consume():
        source = stream()
        return [await source.asend(None), await source.athrow(ValueError()), *[each async for each in source]]

    generator = doubled()
    next(generator)
    assert generator.send(4) == 8
    assert [each.name for each in drained("heartbeat")[-1].open_phases] == ["plain"]
    generator.close()
    assert asyncio.run(consume()) == [1, 2]
    assert [(each.name, each.error) for each in drained("phases")] == [("plain", None), ("stream", None)]


def test_the_stack_of_a_waiting_task_shows_what_it_awaits(drained):
    async def call_tool():
        await asyncio.sleep(60)

    @phase("rollout")
    async def rollout():
        await call_tool()

    async def main():
        task = asyncio.ensure_future(rollout())
        await asyncio.sleep(0)
        reports = own_stacks("test")
        task.cancel()
        return reports

    (report,) = asyncio.run(main())
    assert [frame.split()[0] for frame in report.stack[-3:]] == ["rollout", "call_tool", "sleep"]
