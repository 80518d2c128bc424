import os

from rlmonitor.collector.processes import birth_of, inspect, pid_space
from rlmonitor.schema.records import Process


def test_only_those_that_are_gone_from_this_host_are_reported_dead():
    pid, born = os.getpid(), birth_of(os.getpid())
    wanted = [
        Process(id="living", pid=pid, born=born, pid_space=pid_space()),
        Process(id="had the pid before", pid=pid, born=born - 60, pid_space=pid_space()),
        Process(id="elsewhere", pid=pid, born=born - 60, pid_space="another host"),
    ]
    assert [(report.process, report.dead) for report in inspect(wanted, False)] == [("had the pid before", True)]
