import time

import pytest

from rlmonitor.schema.hardware import DeviceReading, Reading
from rlmonitor.schema.records import Batch, End, Heartbeat, Job, Process, Start, Steps
from rlmonitor.schema.wire import Upload
from rlmonitor.server.exporter import scrape
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from rlmonitor.store.alerts import read_alerts

WORKING = {"up": 1, "utilization_ratio": 0.9, "memory_used_bytes": 60, "memory_total_bytes": 100, "ecc_uncorrected": 3}
IDLE = {"utilization_ratio": 0}


class Run:
    """A run on one host with two devices, whose readings come every 30 s of a clock of its own."""

    def __init__(self, home, **alerts):
        self.home, self.monitor = Home(home), Monitor(Home(home), Settings())
        self.now_ns, self.sequence, self.steps = time.time_ns() - 86400 * 10**9, 0, 0
        self.job = Job(run="p/r", id="j", started_ns=self.now_ns)
        self.send(start=Start(alerts=alerts), heartbeat=Heartbeat(time_ns=self.now_ns))

    def send(self, sender="trainer", **content):
        self.sequence += 1
        self.monitor.store(
            Upload(job=self.job, batches=[]), [Batch(sender=Process(id=sender), sequence=self.sequence, **content)]
        )

    def step(self):
        self.steps += 1
        self.send(steps=[Steps(["reward"], [self.steps], [self.now_ns], bytes(8))])

    def read(self, minutes=0.5, first=None, second=None, xids=(), foreign=False, stepping=False, host_memory=10):
        for _ in range(int(2 * minutes)):
            self.now_ns += 30 * 10**9
            devices = [
                DeviceReading("0", "nvidia", WORKING | (first or {})),
                DeviceReading("1", "nvidia", WORKING | (second or {}), list(xids), foreign),
            ]
            memory = {"memory_used_bytes": host_memory, "memory_total_bytes": 100}
            self.send("sampler", readings=[Reading("node", self.now_ns, 30, memory, devices)] * 2)
            if stepping:
                self.step()
        return [(each.name, each.severity) for each in self.alerts if each.firing]

    def restart_server(self):
        self.monitor.close()
        self.monitor = Monitor(self.home, Settings())

    @property
    def alerts(self):
        with self.monitor.read("p/r") as database:
            return [each for each in read_alerts(database) if each.source == "hardware"]

    @property
    def judging(self):
        with self.monitor.write("p/r") as opened:
            return opened.judging_of(opened.newest[0])


@pytest.fixture
def run(home):
    made = Run(home)
    yield made
    made.monitor.close()


def test_healthy_training_raises_nothing(run):
    run.read(1)
    run.read(30, IDLE, IDLE)  # a model loads
    run.read(5, {"throttled_power": 1}, {"healthy": 0}, xids=[13, 31, 43, 45], stepping=True)
    for _ in range(6):
        run.read(1, {"throttled_thermal": 1})
        run.read(1.5)
    run.read(40, IDLE)  # a validation, on the other device
    run.step()
    run.read(1, IDLE)
    run.read(1, stepping=True)
    assert run.alerts == []


def test_other_jobs_devices_never_page(run):
    assert run.read(30, second=IDLE, stepping=True) == []
    assert run.read(second=IDLE, xids=[48]) == [("device_error", "warning")]
    assert ("device_lost", "warning") in run.read(second={"up": 0}, foreign=True)
    assert all(each.severity == "warning" for each in run.alerts)


def test_a_lost_device_pages_once_and_the_alert_ends_with_the_run(run):
    run.read()
    assert run.read(2, second={"up": 0}) == [("device_lost", "critical")]
    run.send(end=End(time_ns=run.now_ns, exit_code=1))
    run.read(second={"up": 0})
    assert [(each.summary, each.ending) for each in run.alerts] == [
        ("The driver has lost device 1 on node.", "run ended")
    ]


def test_a_new_ecc_error_pages_across_a_restart_and_resolves_in_quiet(run):
    run.read(1)
    run.restart_server()
    assert run.read(first={"ecc_uncorrected": 5}) == [("device_error", "critical")]
    run.restart_server()
    assert run.read(10, first={"ecc_uncorrected": 5}) == [("device_error", "critical")]
    assert run.read(6, first={"ecc_uncorrected": 5}) == []
    assert [each.summary for each in run.alerts] == ["Device 0 on node had uncorrected ECC errors (2 new)."]


def test_a_worrying_error_warns_and_a_fatal_one_escalates(run):
    run.read(second={"healthy": 1})
    assert run.read(second={"healthy": 0}) == [("device_error", "warning")]
    assert run.read(xids=[95, 45, 63]) == [("device_error", "critical")]
    assert any("Xid 95" in each.summary for each in run.alerts if each.firing)


def test_sustained_heat_warns_once(run):
    hot = {"throttled_thermal": 1}
    assert run.read(4, hot) == []
    assert run.read(2, hot) == run.read(1) == run.read(1, hot) == [("thermal_throttling", "warning")]
    assert run.read(6) == []
    assert len(run.alerts) == 1


def test_idle_devices_warn_and_a_pause_that_ended_is_learned(run):
    run.read(1, stepping=True)
    assert run.read(14, IDLE, IDLE) == []
    assert run.read(2, IDLE, IDLE) == [("devices_idle", "warning")]
    assert run.read(stepping=True) == run.read(30, IDLE, IDLE) == []


def test_a_device_that_training_goes_on_without_warns_unless_it_was_emptied(run):
    run.read(1, stepping=True)
    assert run.read(16, second=IDLE | {"memory_used_bytes": 1}, stepping=True) == []
    assert run.read(second=IDLE) == [("devices_idle", "warning")]


def test_a_run_can_turn_an_alert_off(home):
    run = Run(home, device_lost={"enabled": False})
    assert run.read(1, {"up": 0}) == []
    run.monitor.close()


def test_the_memory_forecast_gets_each_steps_peak(run):
    run.read(first={"memory_used_bytes": 90}, second={"memory_used_bytes": 99}, foreign=True, host_memory=30)
    run.read(foreign=True, stepping=True)
    assert run.judging.readings == {"hardware/host_memory_fraction": 0.3, "hardware/device_memory_fraction": 0.9}
    run.read(stepping=True)
    assert run.judging.readings == {"hardware/host_memory_fraction": 0.1, "hardware/device_memory_fraction": 0.6}
    for step in range(60):
        run.read(stepping=True, host_memory=20 + step)
    assert "memory_exhaustion" in run.monitor.summary("p/r").warnings


def test_readings_are_no_sign_of_life_and_old_ones_are_not_exported(run):
    heard = run.judging.hangs.contact.heard
    run.read()
    assert run.judging.hangs.contact.heard == heard
    page = scrape(run.monitor).decode()
    assert 'rl_processes{run="p/r"} 1.0' in page
    assert "rl_device_up" not in page
