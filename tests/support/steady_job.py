"""A job that trains until it is told to end, and the check that all of it was stored once."""

import re

STEADY_JOB = """
    rlmonitor.init("steady", "run")
    step = 0
    while not (HERE / "end").exists() or step < 20:
        step += 1
        with rlmonitor.phase("step"):
            rlmonitor.log({"value": step}, step)
            rlmonitor.count("steps_done")
        reached("training")
        time.sleep(0.005)
    rlmonitor.finish()
    print("steps trained:", step)
"""


def steps_in(output):
    """Ray may print before or after it."""
    return int(re.search(r"steps trained: (\d+)", output)[1])


def stored_step(server):
    return server.run("steady/run").get("step") or 0


def assert_complete(server, output, *, phases_a_step=1):
    steps = steps_in(output)
    run = server.wait_for_state("steady/run", "finished")
    assert server.get("series", run="steady/run", key="value")["values"] == list(range(1, steps + 1))
    assert server.get("metrics", run="steady/run")[0]["value"] == steps * phases_a_step
    assert len(server.get("phases", run="steady/run", limit=10**6)) == steps * phases_a_step
    assert (run["dropped"], run["attempts"]) == (0, 1)
    assert [alert["summary"] for alert in server.alerts("steady/run") if alert["severity"] == "critical"] == []
