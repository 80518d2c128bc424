"""What requests send, and what must be in place before them."""

import json

import numpy as np

from benchmarks.scaling import commands, files
from benchmarks.scaling.runs import LARGE, STEPS, at_step
from benchmarks.scaling.site import SCRATCH, Site
from rlmonitor.schema import wire
from rlmonitor.schema.records import Job


def profile_id(site: Site) -> str:
    """Of a timeline that is attached to the large run."""
    if not site.server.get("profiles", run=LARGE):
        commands.alone(site, "profile", "timeline", commands.TRACES, "--run", LARGE)
    return site.server.get("profiles", run=LARGE)[0]["id"]


def profile(site: Site) -> bytes:
    def make(path, _):
        commands.alone(site, "profile", "timeline", commands.TRACES, "--json")
        path.write_bytes(b'{"name": "traces", "result": %s}' % (site.scratch / "output").read_bytes())

    return site.made("profile.json", make).read_bytes()


def scratch_profile(site: Site) -> str:
    return site.server.http.post("/api/v1/profiles", params={"run": SCRATCH}, content=profile(site)).json()["id"]


def upload(site: Site) -> bytes:
    payloads = [wire.pack(each, wire.Priority.STEPS).payload for each in files.scalar_batches(1000 * site.scale)]
    return wire.encode_upload(Job(run=SCRATCH, id="job", started_ns=1), payloads, live=False)


def store_upload(site: Site) -> None:
    site.server.http.post(wire.INGEST_PATH, content=upload(site)).raise_for_status()


def silence_runs(site: Site) -> None:
    silenced = {each["run"] for each in site.server.get("silences")}
    for run in {f"sweep/run-{number}" for number in range(10 * site.scale)} - silenced:
        site.server.http.post("/api/v1/silences", json={"run": run, "alert": "stall"}).raise_for_status()


def outside_alerts(site: Site) -> str:
    labels = ({"alertname": "EngineDown", "run": SCRATCH, "instance": str(each)} for each in range(20 * site.scale))
    return json.dumps({"alerts": [{"status": "firing", "labels": each} for each in labels]})


def lab_table(site: Site) -> str:
    rows = [
        {"rewards": each, "length": 1000} for each in np.random.default_rng(0).random((16 * site.scale, 4)).tolist()
    ]
    return json.dumps({"components": list("abcd"), "weights": [1] * 4, "rows": rows})


def steps(first: float, last: float) -> dict:
    """From the middle of the large run."""
    return {
        "start_ns": lambda site: at_step(site, STEPS * site.scale // 2 + first),
        "end_ns": lambda site: at_step(site, STEPS * site.scale // 2 + last),
    }


def trajectory(field: str):
    window = steps(0, 1)
    return lambda site: site.server.get(
        "phases", run=LARGE, name="trajectory", **{name: each(site) for name, each in window.items()}
    )[-1][field]


def hours_from_end(hours: float):
    return lambda site: at_step(site, STEPS * site.scale) / 1e9 - 3600 * hours


def of_large(metric: str, span: str = "") -> str:
    return f'{metric}{{run="{LARGE}"}}{span}'
