"""The closest products, each in an environment of its own that a variable names."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_VARIABLES = {"rl-insight": "RL_INSIGHT_PYTHON", "trackio": "RL_TRACKIO_PYTHON"}


def interpreter_of(product):
    """None for a peer that is not installed."""
    return sys.executable if product == "rlmonitor" else os.environ.get(_VARIABLES[product])


def measure(product, what, **environment):
    """Runs benchmarks/products.py in the product's own interpreter."""
    with tempfile.TemporaryDirectory() as scratch:
        quiet = {"TRACKIO_DIR": scratch, "HF_HUB_OFFLINE": "1", "RAY_USAGE_STATS_ENABLED": "0"}
        command = [interpreter_of(product), Path(__file__).with_name("products.py"), product, what]
        done = subprocess.run(command, env={**os.environ, **quiet, **environment}, capture_output=True, text=True)
    figures = [line for line in done.stdout.splitlines() if line.startswith("{")]
    assert figures, done.stdout + done.stderr
    return json.loads(figures[-1])
