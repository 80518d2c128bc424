"""Batches made by hand, for tests that need no training process."""

import struct
import time
from itertools import count

from rlmonitor.schema import wire
from rlmonitor.schema.records import Batch, End, Job, Process, Start, Steps

_jobs = count()


def steps_of(rows):
    """From `(step, values)` pairs."""
    return [
        Steps(list(values), [step], [time.time_ns()], struct.pack(f"<{len(values)}d", *values.values()))
        for step, values in rows
    ]


class Feed:
    """One attempt of a run. `post` takes the body of an upload: `Monitor.ingest`, or `posting_to(server)`."""

    def __init__(self, post, run="test/run", *, live=True, **start):
        self.job = Job(run=run, id=f"job-{next(_jobs)}-{time.time_ns()}", started_ns=time.time_ns())
        self.process = Process(id="driver", leader=True)
        self._post, self._live, self._sequence = post, live, count()
        self.send(start=Start(**start))

    def payload(self, **content):
        return wire.pack(
            Batch(sender=self.process, sequence=next(self._sequence), **content), wire.Priority.STEPS
        ).payload

    def post(self, *payloads):
        return self._post(wire.encode_upload(self.job, payloads, live=self._live))

    def send(self, **content):
        return self.post(self.payload(**content))

    def log(self, rows):
        return self.send(steps=steps_of(rows))

    def collapse(self, first_step=1):
        """Sixty good steps, and then twenty with no reward."""
        self.log((first_step + row, {"reward": (0.8 if row < 60 else 0.0) + row % 3 / 100}) for row in range(80))

    def end(self, exit_code=0):
        return self.send(end=End(time_ns=time.time_ns(), exit_code=exit_code))


def posting_to(server):
    return lambda body: server.http.post(wire.INGEST_PATH, content=body).raise_for_status().json()
