"""Ascend NPUs, through the table that `npu-smi info` prints."""

import os
import re
import resource
import shutil
import subprocess
from collections.abc import Generator
from itertools import pairwise

from rlmonitor.hardware.probe import Context, Found, hidden_by
from rlmonitor.schema.hardware import DeviceReading
from rlmonitor.schema.limits import MIB, NAME_CHARS

VENDOR = "ascend"
_TIMEOUT_SECONDS = 30
_CPU_SECONDS_A_READING = 0.035  # a costlier tool sits readings out
_MOST_SKIPPED = 5
_NUMBER = re.compile(r"-?\d{1,9}(\.\d+)?", re.ASCII)
_PAIR = re.compile(r"(\d{1,9}) */ *(\d{1,9})", re.ASCII)


def probe_ascend(context: Context) -> Generator[Found, None, None]:
    program = shutil.which("npu-smi") or shutil.which("npu-smi", path="/usr/local/sbin:/usr/local/bin")
    known: dict[str, None] = {}  # in the order of their logical ids
    while program:
        before = _children_cpu_seconds()
        present = {each.device: each for each in parse_table(_run(program))}
        skipped = min(int((_children_cpu_seconds() - before) / _CPU_SECONDS_A_READING), _MOST_SKIPPED)
        known |= dict.fromkeys(present)
        # Without a table it is the tool that failed, which says nothing about the devices.
        devices = [present.get(name) or DeviceReading(name, VENDOR, {"up": 0}) for name in known] if present else []
        mask = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "")
        hidden = hidden_by(mask, [[str(position)] for position in range(len(devices))], context)
        for device, foreign in zip(devices, hidden, strict=True):
            device.foreign = foreign
        yield Found(devices=devices)
        yield from (Found() for _ in range(skipped))


def parse_table(text: str) -> list[DeviceReading]:
    """A chip has two lines of three cells, and so has the header. Rows of the process table have more or fewer."""
    rows = [[cell.split() for cell in line.strip().strip("|").split("|")] for line in text.splitlines()]
    physical_ids = "Phy-ID" in text
    return [
        _chip(upper, lower, physical_ids)
        for upper, lower in pairwise(rows)
        if all(len(row) == 3 and all(row) and _NUMBER.fullmatch(row[0][0]) for row in (upper, lower))
        and upper[1][0].isalpha()
    ]


def _chip(upper: list[list[str]], lower: list[list[str]], physical_ids: bool) -> DeviceReading:
    (card, *_), (health, *_), sensors = upper
    (chip, *other_id), _, usage = lower
    values: dict[str, float] = {"up": 1}
    if health.upper() not in ("NA", "UNKNOWN"):
        values["healthy"] = float(health.upper() == "OK")
    for quantity, text in zip(("power_watts", "temperature_celsius"), sensors, strict=False):
        if _NUMBER.fullmatch(text):
            values[quantity] = float(text)
    if _NUMBER.fullmatch(usage[0]):
        values["utilization_ratio"] = float(usage[0]) / 100
    for used, total in _PAIR.findall(" ".join(usage[1:])):  # HBM comes last, and wins
        if int(total):
            values |= {"memory_used_bytes": int(used) * MIB, "memory_total_bytes": int(total) * MIB}
    name = other_id[0] if physical_ids and other_id else card if chip == "0" else f"{card}.{chip}"
    return DeviceReading(name[:NAME_CHARS], VENDOR, values)


def _run(program: str) -> str:
    try:
        done = subprocess.run(
            [program, "info"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    # A table that was cut short would pass for lost devices.
    return done.stdout.decode(errors="replace") if done.returncode >= 0 else ""


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
