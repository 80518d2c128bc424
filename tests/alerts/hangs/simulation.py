"""A job on a simulated clock, judged by the real detectors. Each lane is a process."""

import time
from contextlib import contextmanager
from itertools import count

from rlmonitor.alerts.hangs.contact import Contact
from rlmonitor.alerts.hangs.history import History
from rlmonitor.alerts.hangs.judge import HangJudge
from rlmonitor.alerts.ledger import Ledger
from rlmonitor.schema.records import Phase, Process, ProcessReport
from rlmonitor.schema.runs import Attempt
from rlmonitor.settings.alerts import AlertSettings
from rlmonitor.store.senders import SenderRecord

MINUTE = 60


class Simulation:
    def __init__(self):
        self.now, self._origin_ns, self._ids = 1000.0, time.time_ns(), count(1)
        self.senders, self.ended = {}, []
        self.silent = set()  # lanes that send no heartbeat
        self.stacks = {}  # by lane
        self.fired_at = {}  # by alert id
        leader = self._sender("driver").process
        self.attempt = Attempt(attempt=1, started_ns=self.ns, heard_ns=self.ns, watched=True, leader=leader)
        self.ledger, self.history, self.contact = Ledger("test/run", []), History({}), Contact(since=self.now)
        self.judge = HangJudge(
            AlertSettings(), self.attempt, self.ledger, self.contact, self.history, self, self._count
        )

    @property
    def ns(self):
        return self._origin_ns + int(self.now * 1e9)

    @property
    def alerts(self):
        return list(self.ledger.changed.values())

    def begin(self, lane, name, outer=None, **attributes):
        phase = Phase(next(self._ids), outer.id if outer else 0, lane, name, self.ns, None, None, attributes)
        self._sender(lane).open_phases.append(phase)
        return phase

    def end(self, *phases):
        for phase in phases:
            sender = self.senders[phase.lane]
            sender.open_phases.remove(phase)
            phase.end_ns = self.ns
            self.ended.append(phase)
            self.history.add_phases(sender.number, [phase])

    @contextmanager
    def phase(self, lane, name, outer=None):
        phase = self.begin(lane, name, outer)
        yield phase
        self.end(phase)

    def work(self, lanes, name, seconds):
        phases = [self.begin(lane, name) for lane in lanes]
        self.wait(seconds)
        self.end(*phases)

    def log_step(self):
        self.attempt.step, self.attempt.logged_ns = (self.attempt.step or 0) + 1, self.ns
        self.history.add_steps([self.attempt.step], [self.ns])

    def wait(self, seconds):
        until = self.now + seconds
        while self.now < until and self.attempt.state == "running":
            self.now = min(until, self.now + 2)
            for lane in self.senders.keys() - self.silent:
                self.senders[lane].beat_ns, self.contact.beats[lane] = self.ns, self.now
                self.contact.heard, self.contact.caught_up = self.now, True
            self.judge.judge(list(self.senders.values()), self.now)
            self.fired_at = dict.fromkeys(self.ledger.changed, self.now) | self.fired_at

    def inquire(self, processes, stacks):
        if stacks:
            self.judge.reports += [
                ProcessReport(process=lane, stack=self.stacks.get(lane, ["wait (a.py:1)"])) for lane in self.senders
            ]

    def can_see_alive(self, process):
        return False

    def _count(self, name, since_ns):
        return sum(phase.name == name and phase.start_ns >= since_ns for phase in self.ended)

    def _sender(self, lane):
        process = Process(id=lane, lane=lane, pid=1, leader=lane == "driver")
        return self.senders.setdefault(
            lane, SenderRecord(number=len(self.senders), attempt=1, job="job", process=process, present=True)
        )
