"""What a check says."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from rlmonitor.settings.home import Home
from rlmonitor.settings.model import Settings


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "PROBLEM"]
    text: str


Check = Callable[[Home, Settings], Iterator[Finding]]
