"""Writes a store and a spool in today's formats: python -m tests.formats.make_fixtures FOLDER

Run it once for each new format version. The folders of earlier versions are never rewritten.
"""

import math
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from rlmonitor.alerts.silences import Silence
from rlmonitor.collector.spool import Spool
from rlmonitor.rollouts.batch import RolloutBatch
from rlmonitor.rollouts.processor import RolloutProcessor, rollout_pipeline
from rlmonitor.schema import wire
from rlmonitor.schema.hardware import DeviceReading, Reading
from rlmonitor.schema.records import Batch, End, Heartbeat, Job, Metric, Phase, Process, Start
from rlmonitor.server.monitor import Monitor
from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings
from tests.support.uploads import steps_of

ORIGIN_NS, SECOND = 1_780_000_000 * 10**9, 10**9
ROLLOUTS = [
    {"prompt": "1+1=", "response": text, "reward": reward, "group": "g", "tokens": [text], "logprobs": [-0.5]}
    for text, reward in (("2", 1.0), ("3", 0.0))
]


def parcels():
    """One of each kind of record."""
    rows = [(step, {"reward": (0.8 if step <= 60 else 0) + step % 3 / 100}) for step in range(1, 81)]
    processor = RolloutProcessor(rollout_pipeline(Settings().rollouts))
    rollouts = processor.process(processor.capture(RolloutBatch.from_rollouts(ROLLOUTS, step=5)))
    device = DeviceReading("0", "nvidia", {"utilization_ratio": 0.5})
    contents = [
        {"start": Start(config={"rate": 0.5}, total_steps=100)},
        {"steps": steps_of([*rows, (80, {"odd": math.nan})])},
        {"phases": [Phase(1, 0, "rank_0", "update", ORIGIN_NS, ORIGIN_NS + SECOND, "KeyError", {"step": 1})]},
        {
            "heartbeat": Heartbeat(
                time_ns=ORIGIN_NS + 3 * SECOND, open_phases=[Phase(2, 0, "rank_0", "save", ORIGIN_NS + 2 * SECOND)]
            )
        },
        {"metrics": [Metric("histogram", "wait", {"tool": "a"}, 0.3, {15: 3})], "dropped": {"bad_call": 2}},
        {"readings": [Reading("host", ORIGIN_NS + n * SECOND, 1, {}, [device]) for n in range(130)]},
        {"rollouts": rollouts},
        {"end": End(time_ns=ORIGIN_NS + 200 * SECOND, exit_code=1, reason="KeyError", traceback="Traceback")},
    ]
    sender = Process(id="driver", leader=True)
    return [wire.pack(Batch(sender=sender, sequence=n, **each), wire.Priority.STEPS) for n, each in enumerate(contents)]


def main(folder):
    job = Job(run="fixture/spooled", id="spooled", started_ns=ORIGIN_NS)
    with closing(Spool.create(folder / "spool", job.id, job)) as spool:
        spool.label.host = "host"
        (spool.folder / "spool.json").write_bytes(msgspec.json.encode(spool.label))
        spool.append(parcels())
    (spool.folder / "lock").unlink()
    with tempfile.TemporaryDirectory() as root:
        home, job = Home(root), Job(run="fixture/stored", id="stored", started_ns=ORIGIN_NS)
        monitor = Monitor(home, Settings())
        monitor.ingest(wire.encode_upload(job, [parcel.payload for parcel in parcels()], live=False))
        monitor.desk.silences.add(Silence(job.run, "reward_collapse", None))
        monitor.tick()
        (folder / "runs").mkdir()
        for path in [home.office, *home.runs.glob("*.sqlite")]:
            with closing(sqlite3.connect(path)) as database:
                database.execute("VACUUM INTO ?", (str(folder / path.relative_to(home.root)),))
        monitor.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
