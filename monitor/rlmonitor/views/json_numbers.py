"""NaN and infinity, which are values, and for which JSON has no words."""

import math

import numpy as np
from numpy.typing import NDArray


def json_number(value: float) -> float | str:
    return value if math.isfinite(value) else "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"


def json_numbers(values: NDArray[np.float64]) -> list[float | str]:
    numbers: list[float | str] = values.tolist()
    for position in np.flatnonzero(~np.isfinite(values)).tolist():
        numbers[position] = json_number(float(values[position]))
    return numbers
