"""Where the parts of a stack find each other: on one host under `up`, or in containers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from rlmonitor.stack.programs import Program

ASSETS = Path(__file__).parent.parent / "assets"


@dataclass(frozen=True, kw_only=True)
class Wiring:
    server: str  # host:port
    addresses: Mapping[Program, str]  # host:port of each program that runs
    secrets: PurePath
    rules: PurePath
    dashboards: PurePath
    home: PurePath  # for relative paths in the settings
