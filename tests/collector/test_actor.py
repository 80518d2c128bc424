import pytest

from tests.support.waiting import wait_until

JOB = """
import ray
RAY_INIT
rlmonitor.init("p", "r")

@ray.remote
class Worker:
    def work(self):
        rlmonitor.count("work")

worker = Worker.remote()
ray.get(worker.work.remote())
wait_for("end")
recorded = ""
while "Worker.work" not in recorded:
    time.sleep(0.2)
    recorded = " ".join({event["cat"] for event in ray.timeline()})
print(recorded)
rlmonitor.finish()
"""


@pytest.mark.ray
def test_ray_keeps_no_record_of_the_calls_of_our_actors(server, job):
    def has_heard_from_both():
        readings = server.get("hardware", run="p/r", quantity="memory_used_bytes", scope="host")
        return server.get("metrics", run="p/r") and readings and len(readings[0]["values"]) > 10

    script = job(JOB, RLMONITOR_HARDWARE__INTERVAL_SECONDS="0.2")
    wait_until(lambda: server.run("p/r") and has_heard_from_both(), 180)
    script.allow("end")
    output = script.wait()
    assert "task::Worker.work" in output
    assert "task::Rlmonitor" not in output
