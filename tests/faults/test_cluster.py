"""A Ray cluster of three hosts, and a server on a fourth that only the head can reach."""

import tempfile
import time

import pytest

from tests.faults.hosts import NETWORK, Network
from tests.support.server import Server
from tests.support.steady_job import steps_in
from tests.support.waiting import wait_until

JOB = """
    import ray

    @ray.remote(num_cpus=0)
    class Worker:
        def work(self, lane):
            with rlmonitor.phase("work", lane):
                rlmonitor.count("done", lane=lane)

        def get_stuck(self, lane):
            with rlmonitor.phase("backward", lane):
                time.sleep(1000)

    ray.init(os.environ["HEAD"])
    rlmonitor.init("cluster", "run")
    workers = {lane: Worker.options(resources={lane: 1}).remote() for lane in ("rank_0", "rank_1")}
    workers["rank_1"].get_stuck.remote("rank_1")
    step = 0
    while not (HERE / "end").exists():
        step += 1
        ray.get(workers["rank_0"].work.remote("rank_0"))
        rlmonitor.log({"value": step}, step)
        time.sleep(0.05)
    rlmonitor.finish()
    print("steps trained:", step)
"""


@pytest.mark.ray
@pytest.mark.extended
@pytest.mark.timeout(900)
def test_it_is_cut_off_for_a_while_and_loses_a_node(isolated, tmp_path, job, monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    scratch = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
    with scratch, Network() as network, Server(tmp_path / "server", host=f"{NETWORK}.1") as server:
        head, first, second = (network.add_host() for _ in range(3))
        head.start_ray("--head", "--include-dashboard=false", f"--temp-dir={scratch.name}")
        for lane, host in (("rank_0", first), ("rank_1", second)):
            host.cut_off_from(f"{NETWORK}.1")
            host.start_ray(f"--address={head.address}:6379", f'--resources={{"{lane}": 1}}')
        script = job(JOB, prefix=head.prefix, HEAD=f"{head.address}:6379", **server.job_environment)

        def step():
            return server.run("cluster/run").get("step") or 0

        wait_until(lambda: step() > 20 and server.get("phases", run="cluster/run", lane="rank_1"), 180)
        hosts = {"run": "cluster/run", "quantity": "memory_used_bytes", "scope": "host"}
        wait_until(lambda: {each["host"] for each in server.get("hardware", **hosts)} == {"node2", "node3", "node4"})
        head.cut_off_from(f"{NETWORK}.1")
        time.sleep(45)  # longer than any of the collector's timeouts
        head.cut_off_from(f"{NETWORK}.1", restore=True)
        seen = step()
        wait_until(lambda: step() > seen)
        assert server.alerts("cluster/run") == []

        second.power_off()
        lost = time.monotonic()
        alert = server.wait_for_alert("cluster/run", "process_died", 120)
        print(f"the lost node was reported after {time.monotonic() - lost:.0f} s")
        assert "on node4) died inside backward" in alert["summary"]
        script.allow("end")
        steps = steps_in(script.wait())
        assert server.wait_for_state("cluster/run", "finished")["dropped"] == 0
        assert server.get("series", run="cluster/run", key="value")["values"] == list(range(1, steps + 1))
        assert server.get("metrics", run="cluster/run")[0]["value"] == steps
