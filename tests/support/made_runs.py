"""Runs with made-up contents and times, sent in the wire format."""

import time
from itertools import count

import numpy as np

from rlmonitor.schema import wire
from rlmonitor.schema.hardware import DeviceReading, Reading
from rlmonitor.schema.records import Batch, End, Heartbeat, Job, Phase, Process, Start, Steps

SECOND = 10**9


class MadeRun:
    """One attempt. Times are seconds from its start."""

    def __init__(self, server, run, *, config=None, seconds_ago=3600, total_steps=None):
        self.connection, self.origin_ns = server.connection, time.time_ns() - int(seconds_ago * SECOND)
        self.job = Job(run=run, id=f"job-{self.origin_ns}", started_ns=self.origin_ns)
        self.process, self.sequence, self.ids = Process(id="driver", host="node-1", leader=True), count(), count(1)
        self.phases, self.latest = [], 0
        self.send(start=Start(config=config or {}, total_steps=total_steps))

    def at(self, seconds):
        return self.origin_ns + round(seconds * SECOND)

    def send(self, **content):
        batch = Batch(sender=self.process, sequence=next(self.sequence), **content)
        self.connection.upload(self.job, [wire.pack(batch, wire.Priority.STEPS).payload], live=False)

    def log(self, steps, seconds, columns):
        values = np.column_stack(list(columns.values())).astype("<f8").tobytes()
        self.latest = max(self.latest, seconds[-1])
        self.send(steps=[Steps(list(columns), [int(step) for step in steps], [self.at(s) for s in seconds], values)])

    def phase(self, lane, name, start, end, parent=0, error=None, **attributes):
        """Returns its id. It waits for `flush`."""
        phase = Phase(next(self.ids), parent, lane, name, self.at(start), self.at(end), error, attributes or None)
        self.phases.append(phase)
        self.latest = max(self.latest, end)
        return phase.id

    def read_devices(self, seconds, utilisation, *, host="node-1", devices=2):
        """`utilisation(second, device)` is a share."""

        def reading(second):
            listed = [
                DeviceReading(str(each), "nvidia", {"utilization_ratio": utilisation(second, each)})
                for each in range(devices)
            ]
            return Reading(host, self.at(second), seconds[1] - seconds[0], {}, listed)

        self.send(readings=[reading(second) for second in seconds])

    def flush(self):
        self.send(phases=self.phases, heartbeat=Heartbeat(time_ns=self.at(self.latest)))
        self.phases = []

    def end(self, **how):
        self.send(phases=self.phases, end=End(time_ns=self.at(self.latest), **how))


def learning(steps, seed=0, collapse_at=None):
    """The keys of a verl run whose reward rises, and may then collapse."""
    random, step = np.random.default_rng(seed), np.arange(steps)
    learnt = 1 - np.exp(-step / (steps / 4))
    broken = np.clip((step - collapse_at) / 12, 0, 1) if collapse_at else np.zeros(steps)

    def noise(size):
        return random.normal(0, size, steps)

    return {
        "critic/score/mean": (0.2 + 0.55 * learnt) * (1 - 0.9 * broken) + noise(0.02),
        "actor/entropy": 0.9 - 0.5 * learnt + 3 * broken + noise(0.01),
        "actor/kl_loss": 0.02 * learnt + 0.3 * broken + np.abs(noise(0.002)),
        "actor/grad_norm": (0.3 + 8 * broken) * np.exp(noise(0.15)),
        "actor/pg_loss": noise(0.02),
        "response_length/mean": 600 + 500 * learnt + 900 * broken + noise(25),
        "response_length/clip_ratio": np.abs(0.02 + 0.5 * broken + noise(0.005)),
        "timing_s/step": 10 + noise(0.2),
    }


def agent_step(run, start, *, ranks=4, agents=2, slow_rank=2, seed=0):
    """Ten seconds: 6 of generation, whose last trajectory ends late, and 3 of an update that one rank holds up."""
    random = np.random.default_rng(seed)
    step = run.phase("driver", "step", start, start + 10)
    for name, begins, ends in [("gen", 0, 6), ("reward", 6, 6.5), ("update_actor", 6.5, 9.5)]:
        run.phase("driver", name, start + begins, start + ends, step)
    for rank in range(ranks):
        length = 3 if rank == slow_rank else 1.5
        update = run.phase(f"rank_{rank}", "update_actor", start + 6.5, start + 6.5 + length)
        run.phase(f"rank_{rank}", "backward", start + 6.5 + length / 3, start + 6.5 + length * 0.9, update)
    for number in range(agents * 5):
        lane, length = f"agent_{number % agents}", 6 if number == 0 else random.uniform(1, 3)
        trajectory = run.phase(lane, "trajectory", start, start + length, task=f"task-{number}")
        for turn in range(2):
            begins = start + turn * length / 2
            run.phase(lane, "generate", begins, begins + length * 0.3, trajectory, turn=turn)
            run.phase(lane, "tool_call", begins + length * 0.3, begins + length * 0.5, trajectory, tool="search")
