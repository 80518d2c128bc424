"""The result itself, which is also what `--json` prints."""

from typing import BinaryIO

import msgspec

from rlmonitor.profiles.results import Result


def write(result: Result, file: BinaryIO) -> None:
    file.write(msgspec.json.encode(result) + b"\n")


timeline = memory = experts = check = write
