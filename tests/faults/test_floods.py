import pytest

FLOOD = """
    import psutil, ray

    RAY_INIT
    rlmonitor.init("flood", "run")
    while not (names := ray.util.list_named_actors()):
        time.sleep(0.1)
    collector = ray.get(ray.get_actor(names[0]).__ray_call__.remote(lambda self: os.getpid()))
    time.sleep(2)
    os.kill(collector, 19)
    memory = psutil.Process().memory_info
    before = peak = memory().rss
    for event in range(1_000_000):
        with rlmonitor.phase("work", request=event):
            rlmonitor.gauge("latency", 1.0, request=event) if event % 10 == 0 else None
        if event % 1000 == 0:
            rlmonitor.log({f"key{number}": event for number in range(150)})
            peak = max(peak, memory().rss)
    os.kill(collector, 18)
    rlmonitor.finish()
    print("grew", (peak - before) / 1e6)
"""


@pytest.mark.ray
def test_a_million_events_with_the_collector_stopped(server, job):
    """One label takes a new value on every call, too."""
    output = job(FLOOD, RLMONITOR_CLIENT__FINISH_SECONDS="200").wait(seconds=280)
    assert float(output.split("grew ")[1].split()[0]) <= 64
    run = server.get("run", run="flood/run")
    assert len(server.get("series", run="flood/run", key="key149")["steps"]) == 1000
    phases = run["attempts"][0]["phase_totals"]["driver"]["work"][1]
    assert phases + len(server.get("metrics", run="flood/run")) + run["dropped"] == 1_100_000
    assert run["state"] == "finished"
