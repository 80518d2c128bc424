import random
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.steady_job import assert_complete

JOB = """
    import ray

    @ray.remote(num_cpus=0)
    class Worker:
        def work(self):
            with rlmonitor.phase("work"):
                rlmonitor.count("steps_done")

    RAY_INIT
    rlmonitor.init("steady", "run")
    workers, step = [Worker.remote(), Worker.remote()], 0
    while not (HERE / "end").exists():
        step += 1
        ray.get([worker.work.remote() for worker in workers])
        rlmonitor.log({"value": step}, step)
        reached("training")
        time.sleep(0.02)
    rlmonitor.finish()
    print("steps trained:", step)
"""


@pytest.mark.ray
@pytest.mark.extended
@pytest.mark.timeout(1200)
def test_fifty_kills_of_the_server_the_collector_and_the_samplers(server, job):
    script, chance = job(JOB).await_("training"), random.Random(0)

    def kill_actor(title):
        while True:
            for process in psutil.Process(script.process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if title in " ".join(process.cmdline()):
                        return process.kill()
            time.sleep(0.1)

    for victim in chance.choices(["server", "RlmonitorCollector", "RlmonitorSampler"], k=50):
        time.sleep(chance.uniform(0, 3))
        if victim == "server":
            server.kill()
            server.start()
        else:
            kill_actor(victim)
    script.allow("end")
    assert_complete(server, script.wait(), phases_a_step=2)
