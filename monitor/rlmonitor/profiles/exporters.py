"""Runs a vendor's program that turns raw data into a form that can be read."""

import subprocess

from rlmonitor.profiles.sources import Source
from rlmonitor.schema.errors import BadInput


def not_exported(source: Source, why: str = "not exported yet") -> BadInput:
    return BadInput(f"{why}; run: {source.export}")


def run_exporter(source: Source, command: list[str]) -> None:
    """Its output is dropped, because it may quote the job's environment."""
    status = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode
    if status:
        raise not_exported(source, f"the vendor's exporter failed with status {status}")
