import asyncio
from types import SimpleNamespace

from rlmonitor.server import watchers


def test_a_run_that_keeps_restarting_remembers_only_its_recent_jobs(monkeypatch):
    held, clock = watchers.Watchers(), SimpleNamespace()
    monkeypatch.setattr(watchers, "time", clock)

    async def come_and_go(job):
        stream = held.stream("run", job)
        await anext(stream)
        await stream.aclose()

    for minute in range(0, 200, 40):
        clock.monotonic = lambda minute=minute: 60 * minute
        asyncio.run(come_and_go(f"job-{minute}"))
    assert list(held.closed("run")) == ["job-120", "job-160"]
