"""What every watched verl run must show."""

import math
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress

import httpx
import pytest
import yaml

from tests.support.waiting import free_port

TROUBLES = ("stall", "run_lost", "run_failed", "process_died")


def assert_scalars_match(server, run, job):
    logged = job.logged_by_verl()
    assert len(logged) > 50
    assert logged.keys() <= set(server.get("run", run=run)["keys"])
    for key, by_step in logged.items():
        series = server.get("series", run=run, key=key)
        values = [math.nan if isinstance(value, str) else value for value in series["values"]]
        assert series["steps"] == sorted(by_step), key
        # The file holds a float32 by its shortest digits, and null for what is not finite.
        expected = [math.nan if by_step[step] is None else by_step[step] for step in series["steps"]]
        assert values == pytest.approx(expected, rel=1e-7, abs=0, nan_ok=True), key


def assert_finished_quietly(server, run):
    row = server.wait_for_state(run, "finished")
    assert row["dropped_by_reason"] == {}
    assert [each["summary"] for each in server.alerts(run) if each["name"] in TROUBLES] == []
    return row


def phase_counts(server, run):
    """How many phases ended well, by lane and name."""
    ended = [each for each in server.get("phases", run=run) if each["end_ns"] and not each.get("error")]
    return Counter((each["lane"], each["name"]) for each in ended)


@contextmanager
def following(directory, run):
    """Follows the console output of the job that runs in `directory`, as another run."""
    log = directory / "log.txt"
    log.touch()
    with subprocess.Popen([sys.executable, "-m", "rlmonitor", "import", log, "--run", run, "--follow"]) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def prometheus(server, directory):
    """Scrapes the server and the targets that it lists. Gives a function that returns a query's values."""
    # Prometheus 2.42 gives the type no default in HTTP discovery.
    access = {"authorization": {"type": "Bearer", "credentials_file": str(directory / "token")}}
    (directory / "token").write_text(server.token)
    jobs = [
        {"job_name": "rlmonitor", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}], **access},
        {
            "job_name": "found",
            "http_sd_configs": [{"url": f"{server.url}/api/v1/targets", "refresh_interval": "1s", **access}],
        },
    ]
    config, address = directory / "prometheus.yml", f"127.0.0.1:{free_port()}"
    config.write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
    flags = [f"--config.file={config}", f"--web.listen-address={address}", f"--storage.tsdb.path={directory}/tsdb"]

    def query(text):
        with suppress(httpx.HTTPError):
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": text}, trust_env=False)
            return [float(each["value"][1]) for each in reply.raise_for_status().json()["data"]["result"]]
        return []

    with subprocess.Popen(["prometheus", *flags], stderr=subprocess.DEVNULL) as process:
        try:
            yield query
        finally:
            process.terminate()
