import os
import socket

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.hardware.fakes import GIB, WORKING_GPU, npu_table
from tests.support.processes import descendants_titled
from tests.support.waiting import wait_until

QUICK = {"RLMONITOR_HARDWARE__INTERVAL_SECONDS": "0.2"}
TRAINER = """
rlmonitor.init("p", "r")
rlmonitor.log({"reward": 1})
wait_for("end" + os.environ.get("RANK", ""))
rlmonitor.finish()
"""


def scrape(server, prefix, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [each for family in families for each in family.samples if labels.items() <= each.labels.items()]
    return {each.name.removeprefix(prefix): each.value for each in samples if each.name.startswith(prefix)}


def memory_times(server):
    found = server.get("hardware", run="p/r", quantity="memory_used_bytes", scope="host") if server.run("p/r") else []
    return {each["host"]: each["times_ns"] for each in found}


def await_more_readings(server, host, count=3):
    before = len(memory_times(server).get(host, []))
    wait_until(lambda: len(memory_times(server).get(host, [])) >= before + count, what=f"readings of {host}")


def test_gpus_reach_the_metrics_the_store_and_the_alerts(server, job, accelerators, home):
    accelerators.set_gpu(0, **WORKING_GPU, reserved=GIB)
    accelerators.set_gpu(1, busy=50, corrected=2**64 - 1)
    accelerators.set_gpu(2, lost=1)
    trainer = job(TRAINER, **QUICK, **accelerators.environment)
    assert wait_until(lambda: scrape(server, "rl_device_", device="0", vendor="nvidia", run="p/r")) == {
        "up": 1,
        "utilization_ratio": 0.9,
        "memory_used_bytes": 59 * GIB,
        "memory_total_bytes": 80 * GIB,
        "power_watts": 612.5,
        "power_limit_watts": 700,
        "temperature_celsius": 66,
        "clock_hertz": 1.98e9,
        "memory_clock_hertz": 2.619e9,
        "throttled_thermal": 0,
        "throttled_power": 1,
        "throttled_hardware": 0,
        "ecc_corrected_total": 7,
        "ecc_uncorrected_total": 0,
        "xid_errors_total": 0,
        "link_sent_bytes_total": 1_024_000,
        "link_received_bytes_total": 2_048_000,
        "link_errors_total": 3,
    }
    assert scrape(server, "rl_device_", device="1") == {"up": 1, "utilization_ratio": 0.5, "xid_errors_total": 0}
    assert scrape(server, "rl_device_", device="2") == {"up": 0}
    assert scrape(server, "rl_host_", host=socket.gethostname())["disk_total_bytes"] > 0
    stored = server.get("hardware", run="p/r")
    assert [(each["device"], set(each["values"])) for each in stored] == [("0", {0.9}), ("1", {0.5})]

    accelerators.set_gpu(1, lost=1)
    wait_until(lambda: [each for each in server.alerts("p/r", "device_lost") if each["severity"] == "critical"])
    accelerators.set_gpu(0, hang=1)
    await_more_readings(server, socket.gethostname(), 5)
    trainer.allow("end")
    assert "not all of the run" not in trainer.wait()
    assert server.run("p/r")["state"] == "finished"
    assert list((home / "spool").iterdir()) == []


def test_an_xid_does_not_wait_for_the_next_reading(server, job, accelerators):
    accelerators.set_gpu(0, **WORKING_GPU)
    job(TRAINER, RLMONITOR_HARDWARE__INTERVAL_SECONDS="3600", **accelerators.environment)
    wait_until(lambda: scrape(server, "rl_host_"))
    accelerators.set_gpu(0, xid=48)
    assert server.wait_for_alert("p/r", "device_error")["severity"] == "critical"
    assert scrape(server, "rl_device_").items() >= {"last_xid": 48, "xid_errors_total": 1}.items()


def test_one_rank_samples_a_host_and_another_takes_over(server, job, accelerators, tmp_path):
    chip = "0 910B3|OK|93.5 41 0 / 0|0|NA|87 0 / 0 9 / 65536"
    accelerators.set_npu_smi(npu_table(chip), before=f"echo $RANK >> {tmp_path}/callers")
    launch = {"WORLD_SIZE": "2", "MASTER_PORT": "1", **QUICK, **accelerators.environment}
    second = job(TRAINER, RANK="1", **launch)
    assert wait_until(lambda: scrape(server, "rl_device_", vendor="ascend"))["utilization_ratio"] == 0.87
    job(TRAINER, RANK="0", **launch)
    wait_until(lambda: scrape(server, "rl_processes") == {"": 2})
    await_more_readings(server, socket.gethostname())
    assert set((tmp_path / "callers").read_text().split()) == {"1"}
    second.allow("end1")
    wait_until(lambda: "0" in (tmp_path / "callers").read_text())


def test_sampling_can_be_turned_off(server, job):
    trainer = job(TRAINER, RLMONITOR_HARDWARE__ENABLED="false")
    wait_until(lambda: server.run("p/r").get("step") is not None)
    trainer.allow("end")
    trainer.wait()
    assert memory_times(server) == {}


CLUSTER = """
import ray
from ray.cluster_utils import Cluster

def node(name):
    os.environ["NODE_NAME"] = name
    return {"num_cpus": 1, "resources": {name: 1}, "object_store_memory": 80 * 2**20}

cluster = Cluster(initialize_head=True, head_node_args={**node("head"), "include_dashboard": False})
ray.init(cluster.address, logging_level=40)
rlmonitor.init("p", "r")
reached("started")
wait_for("join")
cluster.add_node(**node("unused"))
cluster.add_node(**node("late"))

@ray.remote(resources={"late": 1})
class Worker:
    def work(self):
        rlmonitor.count("work")

worker = Worker.remote()
ray.get(worker.work.remote())
reached("joined")
wait_for("end")
rlmonitor.finish()
reached("finished")
wait_for("exit")
"""
# The nodes are on one machine, so each is given a host name of its own.
NAMING = "import os, socket\nsocket.gethostname = lambda: os.environ.get('NODE_NAME', 'head')\n"


def actors(script, name):
    return {each.pid: each for each in descendants_titled(psutil.Process(script.process.pid), f"ray::{name}")}


@pytest.mark.ray
def test_each_node_of_a_ray_job_has_a_sampler_that_comes_back(server, job, accelerators, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NAMING)
    accelerators.set_gpu(0, **WORKING_GPU)
    search_path = os.pathsep.join([str(tmp_path), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
    script = job(CLUSTER, PYTHONPATH=search_path, **QUICK, **accelerators.environment)
    script.await_("started")
    wait_until(lambda: actors(script, "RlmonitorSampler"), 120)
    script.allow("join")
    script.await_("joined")
    wait_until(lambda: scrape(server, "rl_device_", host="late"), 120)
    assert scrape(server, "rl_processes") == {"": 2}

    for victim in ("RlmonitorSampler", "RlmonitorCollector"):
        samplers = actors(script, "RlmonitorSampler")
        assert len(samplers) == 2
        for process in actors(script, victim).values():
            process.kill()
        wait_until(lambda: len(now := actors(script, "RlmonitorSampler")) == 2 and not now.keys() & samplers, 120)  # noqa: B023
        for host in ("head", "late"):
            await_more_readings(server, host)

    assert set(memory_times(server)) == {"head", "late"}
    script.allow("end")
    script.await_("finished")
    wait_until(lambda: not actors(script, "RlmonitorSampler"))
    assert (server.run("p/r")["state"], server.alerts("p/r")) == ("finished", [])
    script.allow("exit")
    script.wait()
