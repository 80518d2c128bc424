"""Schemathesis sends what /openapi.json allows, and what it does not, to a real server that has a run."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from rlmonitor.schema import wire
from tests.fuzz.served import RUN, profiles, uploads
from tests.support.uploads import posting_to

# Most requests name what exists, so that they get past the 404.
_CONFIG = f"""
[dictionaries]
runs = {{ values = ["{RUN}"] }}
keys = {{ values = ["reward"] }}
ids = {{ values = [1, 2] }}
profiles = {{ values = PROFILES }}

[parameters]
"query.run" = {{ dictionary = "runs", probability = 0.95 }}
"query.key" = {{ dictionary = "keys", probability = 0.8 }}
"query.id" = {{ dictionary = "ids", probability = 0.7 }}
"body.run" = {{ dictionary = "runs", probability = 0.8 }}

[[operations]]
include-path-regex = "/profiles/"
parameters = {{ "query.id" = {{ dictionary = "profiles", probability = 0.9 }} }}
"""


@pytest.mark.extended
@pytest.mark.timeout(900)
def test_no_request_gets_a_server_error(server, tmp_path):
    pytest.importorskip("schemathesis", reason="it is in the `fuzz` extra")
    posting_to(server)(uploads()[-1])
    attached = [
        server.http.post("/api/v1/profiles", params={"run": RUN}, content=each).json()["id"]
        for each in profiles(tmp_path / "profiles")
    ]
    (tmp_path / "schemathesis.toml").write_text(_CONFIG.replace("PROFILES", json.dumps(attached)))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {server.token}", "--checks", "not_a_server_error"]
    command += ["--phases", "fuzzing", "--mode", "all", "--max-examples", "40", "--seed", "1", "--no-shrink"]
    command += ["--request-timeout", "60", "--max-redirects", "0", "--suppress-health-check", "all"]
    command += ["--exclude-path", wire.WATCH_PATH, "--exclude-name", "DELETE /api/v1/runs"]  # one never ends
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert server.get("series", run=RUN, key="reward")["steps"] == [1, 2, 3]
