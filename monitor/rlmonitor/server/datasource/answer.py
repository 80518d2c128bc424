"""The series that answer one query."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rlmonitor.views.json_numbers import json_numbers

MOST_SERIES = 512
MOST_POINTS = 2_000  # in one series


class Series(Struct):
    metric: Mapping[str, str]
    values: list[tuple[float, str]]


@dataclass
class Answer:
    series: list[Series] = field(default_factory=list)
    warnings: set[str] = field(default_factory=set)  # Grafana shows them on the panel

    def has_room(self) -> bool:
        """Ask only with a series to add."""
        if len(self.series) >= MOST_SERIES:
            self.warnings.add(f"Only the first {MOST_SERIES} series are shown. Choose fewer to see the others.")
        return len(self.series) < MOST_SERIES

    def add(self, labels: Mapping[str, str], seconds: list[float], values: NDArray[np.float64 | np.int64]) -> None:
        distinct, places = np.unique(values, return_inverse=True)  # a lane has thousands of points, and few states
        numbers = json_numbers(distinct.astype(np.float64)) if values.dtype.kind == "f" else distinct.tolist()
        texts = np.array([str(number) for number in numbers], object)[places].tolist()
        self.series.append(Series(labels, list(zip(seconds, texts, strict=True))))
